//! Decoding, shortening and listing text.

use std::borrow::Cow;
use std::fmt::Display;

use crate::{Code, Error, Result, limits};

/// Decodes a file as it was saved: UTF-8, or whatever its byte-order mark says.
pub fn decode(bytes: &[u8], code: Code) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without a byte-order mark can be valid UTF-8, but is full of NULs.
    if !is_malformed && !text.contains('\0') {
        return Ok(text);
    }
    let first_fault = text.find([char::REPLACEMENT_CHARACTER, '\0']).unwrap_or(text.len());
    let line = 1 + text[..first_fault].matches('\n').count();
    Err(Error::new(code, format!("line {line} is not {} text", encoding.name()))
        .with_hint("save it as UTF-8"))
}

/// At most `max` bytes of `text`, with `…` where its end was cut.
pub fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return text.into();
    }
    let end = text.floor_char_boundary(max.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// At most `max` bytes of `text`, with `…` where its middle was cut.
pub fn clip_middle(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max { text.into() } else { cut_middle(text, max, " … ").into() }
}

/// The head and tail of `text` around `marker`, in at most `max` bytes if the marker fits.
pub fn cut_middle(text: &str, max: usize, marker: &str) -> String {
    let each = max.saturating_sub(marker.len()).min(text.len()) / 2;
    let head = &text[..text.floor_char_boundary(each)];
    let tail = &text[text.ceil_char_boundary(text.len() - each)..];
    [head, marker, tail].concat()
}

/// What stands in place of the middle of a command's output that was `total` bytes long.
pub fn cut_mark(total: usize) -> String {
    format!("\n{CUT_OPENING}{total}{CUT_CLOSING}\n")
}

const CUT_OPENING: &str = "[… cut from ";
const CUT_CLOSING: &str = " bytes …]";

/// Whether `text` holds a command's output whose middle is missing. Such an output is long, so a
/// short text that only quotes the mark does not count.
pub fn is_cut(text: &str) -> bool {
    let is_mark =
        |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(CUT_CLOSING);
    let is_long = text.len() >= limits::CAPTURE_BYTES / 16;
    is_long && text.split(CUT_OPENING).skip(1).any(is_mark)
}

/// The largest size to which the bigger of `sizes` can be cut so that all of them fit `budget`.
pub fn fair_share(sizes: impl IntoIterator<Item = usize>, mut budget: usize) -> usize {
    let mut sizes: Vec<usize> = sizes.into_iter().collect();
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let share = budget / (sizes.len() - index);
        if size > share {
            return share;
        }
        budget -= size;
    }
    usize::MAX
}

/// Whether a template or a shell would take `name` for a name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `a, b, c`.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `1 step`, `2 steps`.
pub fn count(n: u64, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A hint for a misspelt name: the likely one, or else the choices.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let typed = clip(typed, 128).to_lowercase();
    let distance = |name: &&str| {
        let name = name.to_lowercase();
        let is_completion = typed.len() > 3 && name.starts_with(&typed);
        if is_completion { 0 } else { strsim::damerau_levenshtein(&typed, &name) }
    };
    match known.iter().copied().min_by_key(distance) {
        Some(name) if distance(&name) <= typed.len().div_ceil(3) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => format!("choose from: {}", clip(&list(known), 300)),
        None => "there are none to choose from".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfa", Code::Usage).unwrap(), "a");
        assert_eq!(decode(b"\xff\xfea\0", Code::Usage).unwrap(), "a");
        assert_eq!(
            decode(b"a\n\xe9", Code::Usage).unwrap_err().message(),
            "line 2 is not UTF-8 text"
        );
        assert_eq!(
            decode(b"a\0b\0", Code::Usage).unwrap_err().message(),
            "line 1 is not UTF-8 text"
        );
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("ééé", 6), "ééé");
        assert_eq!(clip("éééé", 6), "é…");
        assert_eq!(cut_middle("aéébééc", 9, "|"), "aé|éc");
    }

    #[test]
    fn small_items_keep_their_size_and_large_ones_share_the_rest() {
        assert_eq!(fair_share([10, 500, 900], 110), 50);
        assert_eq!(fair_share([50, 50], 100), usize::MAX);
    }

    #[test]
    fn suggestions_are_close_or_complete() {
        assert_eq!(suggest("tset", ["build", "test"]), "did you mean `test`?");
        assert_eq!(suggest("zzz", ["build", "test"]), "choose from: build, test");
    }
}
