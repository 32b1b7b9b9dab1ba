//! Reads YAML, and so JSON, into data that remembers where each part was written.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use super::diagnostic::{Diagnostic, Focus, Problem};
use crate::{json, limits};

/// A file's text, and the place of each entry in it.
pub struct Source<'a> {
    file: &'a str,
    text: &'a str,
    places: HashMap<String, Place>,
}

struct Place {
    key: Range<usize>,
    value: Range<usize>,
}

impl<'a> Source<'a> {
    pub fn read(file: &'a str, text: &'a str) -> Result<(Self, Value), Box<Diagnostic>> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            allow_numeric_underscores: false,
            reject_unsupported_tags: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_nodes: limits::YAML_NODES,
                max_total_scalar_bytes: limits::YAML_SCALAR_BYTES,
                max_depth: limits::DEPTH.max + 8,
            },
        };
        let mut source = Self { file, text, places: HashMap::new() };
        let tree: Spanned<Tree> =
            serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                let span = error.location().map_or(0..0, |at| span(text, at));
                let message = error.render_with_formatter(&UserMessageFormatter);
                let hint = match text.find('\u{a0}') {
                    Some(at) => &format!(
                        "line {} has a non-breaking space, which YAML takes for text",
                        1 + text[..at].matches('\n').count()
                    ),
                    None => {
                        "indent with spaces, and quote text that starts with `{{` or holds `: `"
                    }
                };
                Diagnostic::new(file, text, span, message, hint.into())
            })?;
        let value = source.lower(tree, String::new(), None)?;
        Ok((source, value))
    }

    pub fn locate(&self, Problem { pointer, focus, message, hint }: Problem) -> Diagnostic {
        let mut ancestors =
            std::iter::successors(Some(&*pointer), |at| Some(at.rsplit_once('/')?.0));
        let span = ancestors.find_map(|at| self.places.get(at)).map_or(0..0, |place| match focus {
            Focus::Key => place.key.clone(),
            Focus::Value => place.value.clone(),
            Focus::Word(word) => {
                let start = self.text.floor_char_boundary(place.value.start);
                let found =
                    self.text[start..self.text.floor_char_boundary(place.value.end)].find(&word);
                found.map_or(place.value.clone(), |at| start + at..start + at + word.len())
            }
        });
        Diagnostic::new(self.file, self.text, span, message, hint)
    }

    fn lower(
        &mut self,
        tree: Spanned<Tree>,
        pointer: String,
        key: Option<Range<usize>>,
    ) -> Result<Value, Box<Diagnostic>> {
        let (file, text) = (self.file, self.text);
        let refuse =
            |span, message| Diagnostic::new(file, text, span, message, "change or quote it".into());
        let written = span(text, tree.defined);
        let value = match tree.value {
            // `3.10` in an argument list must not become `3.1`.
            Tree::Scalar(Value::Number(_) | Value::Bool(_)) | Tree::Float(_)
                if wants_text(&pointer) =>
            {
                text.get(written).unwrap_or_default().into()
            }
            Tree::Scalar(value) => value,
            Tree::Float(float) => {
                json::check_spelling(text.get(written.clone()).unwrap_or_default())
                    .and_then(|()| json::number(float))
                    .map_err(|why| refuse(written, why))?
            }
            Tree::List(items) => {
                let lower = |(index, item)| self.lower(item, json::child(&pointer, index), None);
                items.into_iter().enumerate().map(lower).collect::<Result<_, _>>()?
            }
            Tree::Map(entries) => {
                let mut members = Map::new();
                for (name, entry) in entries {
                    let key = span(text, name.referenced);
                    json::member_name(&name.value, &members)
                        .map_err(|why| refuse(key.clone(), why))?;
                    let value = self.lower(entry, json::child(&pointer, &name.value), Some(key))?;
                    members.insert(name.value, value);
                }
                members.into()
            }
        };
        let at = span(text, tree.referenced);
        self.places.insert(pointer, Place { key: key.unwrap_or(at.clone()), value: at });
        Ok(value)
    }
}

fn wants_text(pointer: &str) -> bool {
    matches!(
        pointer.split('/').skip(1).collect::<Vec<_>>()[..],
        ["name" | "description"]
            | ["nodes", _, "exit" | "route" | "timeout" | "notify" | "fail"]
            | ["nodes", _, "shell", "run" | "env", _]
            | ["nodes", _, "shell", "script" | "stdin"]
            | ["nodes", _, "shell" | "agent" | "include", "cwd"]
            | ["nodes", _, "checkpoint", "deadline"]
    )
}

fn span(text: &str, location: Location) -> Range<usize> {
    let span = location.span();
    let byte =
        |chars: u64| text.char_indices().nth(chars as usize).map_or(text.len(), |(at, _)| at);
    match (span.byte_offset(), span.byte_len()) {
        (Some(start), Some(len)) => start as usize..(start + len) as usize,
        // The scanner's own errors count characters.
        _ => byte(span.offset())..byte(span.offset() + span.len()),
    }
}

enum Tree {
    Scalar(Value),
    Float(f64),
    List(Vec<Spanned<Tree>>),
    Map(Vec<(Spanned<String>, Spanned<Tree>)>),
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold; quote a very large number")
    }

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Tree, E> {
        Ok(Tree::Scalar(flag.into()))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Tree, E> {
        Ok(Tree::Scalar(integer.into()))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Tree, E> {
        Ok(Tree::Scalar(integer.into()))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Tree, E> {
        Ok(Tree::Float(float))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Tree, E> {
        Ok(Tree::Scalar(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| access.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Tree::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counting characters for each node would take quadratic time.
    #[test]
    fn a_node_is_placed_without_reading_the_text() {
        let items: Vec<Spanned<Tree>> = serde_saphyr::from_str("[é, two]").unwrap();
        assert_eq!(span("", items[1].referenced), 5..8);
    }
}
