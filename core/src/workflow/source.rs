//! Reads YAML, and so JSON, into data that remembers where each part was written.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{Location, Spanned, UserMessageFormatter};

use crate::workflow::problem::{Focus, Problem};
use crate::{Diagnostic, json, limits};

/// A file's text, and where each entry stands in it, by JSON Pointer.
pub struct Source<'a> {
    file: &'a str,
    text: &'a str,
    spans: HashMap<String, EntrySpans>,
}

struct EntrySpans {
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
        let mut source = Self { file, text, spans: HashMap::new() };
        let tree: Spanned<Tree> = serde_saphyr::from_str_with_options(text, options)
            .map_err(|error| syntax_error(file, text, &error))?;
        let value = source.convert(tree, String::new(), None)?;
        Ok((source, value))
    }

    /// A problem about something that is missing points at its nearest ancestor that is there.
    pub fn locate(&self, Problem { pointer, focus, message, hint }: Problem) -> Diagnostic {
        let mut ancestors =
            std::iter::successors(Some(&*pointer), |path| Some(path.rsplit_once('/')?.0));
        let span = match (ancestors.find_map(|path| self.spans.get(path)), focus) {
            (None, _) => 0..0,
            (Some(entry), Focus::Key) => entry.key.clone(),
            (Some(entry), Focus::Value) => entry.value.clone(),
            (Some(entry), Focus::Word(word)) => {
                self.find_word(&word, &entry.value).unwrap_or(entry.value.clone())
            }
        };
        Diagnostic::new(self.file, self.text, span, message, hint)
    }

    fn find_word(&self, word: &str, within: &Range<usize>) -> Option<Range<usize>> {
        let from = self.text.floor_char_boundary(within.start);
        let to = self.text.floor_char_boundary(within.end);
        let start = from + self.text[from..to].find(word)?;
        Some(start..start + word.len())
    }

    /// Turns the tree at `pointer` into JSON, and notes where each of its entries stands.
    fn convert(
        &mut self,
        tree: Spanned<Tree>,
        pointer: String,
        key: Option<Range<usize>>,
    ) -> Result<Value, Box<Diagnostic>> {
        let Self { file, text, .. } = *self;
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
                    .and_then(|()| json::from_float(float))
                    .map_err(|why| refuse(written, why))?
            }
            Tree::List(items) => {
                let mut values = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    values.push(self.convert(item, json::child(&pointer, index), None)?);
                }
                values.into()
            }
            Tree::Map(entries) => {
                let mut members = Map::new();
                for (name, entry) in entries {
                    let key = span(text, name.referenced);
                    json::check_member_name(&name.value, &members)
                        .map_err(|why| refuse(key.clone(), why))?;
                    let value =
                        self.convert(entry, json::child(&pointer, &name.value), Some(key))?;
                    members.insert(name.value, value);
                }
                members.into()
            }
        };
        let at = span(text, tree.referenced);
        self.spans.insert(pointer, EntrySpans { key: key.unwrap_or(at.clone()), value: at });
        Ok(value)
    }
}

fn syntax_error(file: &str, text: &str, error: &serde_saphyr::Error) -> Diagnostic {
    let span = error.location().map_or(0..0, |location| span(text, location));
    let message = error.render_with_formatter(&UserMessageFormatter);
    let hint = match text.find('\u{a0}') {
        Some(offset) => {
            let line = 1 + text[..offset].matches('\n').count();
            format!("line {line} has a non-breaking space, which YAML takes for text")
        }
        None => "indent with spaces, and quote text that starts with `{{` or holds `: `".into(),
    };
    Diagnostic::new(file, text, span, message, hint)
}

/// Whether the key at `pointer` takes text, so that a number or boolean there keeps its spelling.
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
        // Only the scanner's own errors count characters. Counting them for every node would take
        // quadratic time.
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
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Tree::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Tree, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = access.next_entry()? {
            entries.push(entry);
        }
        Ok(Tree::Map(entries))
    }
}
