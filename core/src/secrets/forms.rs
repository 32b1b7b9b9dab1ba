//! The ways in which programs print a secret.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use json_patch::jsonptr::Token;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use smol_str::SmolStr;

use crate::limits;

/// A form is searched for by this many of its bytes.
pub const ANCHOR: usize = 8;
/// Programs break base64 into lines of at least this length.
pub const BASE64_LINE: usize = 60;
/// A line of a secret that has several is masked by itself too, if it is this long.
const SECRET_LINE: usize = 16;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// What curl, Python's `quote`, JavaScript's `encodeURIComponent` and an HTML form each encode.
const URL_ENCODINGS: [&AsciiSet; 4] = [
    UNRESERVED,
    &UNRESERVED.remove(b'/'),
    &UNRESERVED.remove(b'!').remove(b'\'').remove(b'(').remove(b')').remove(b'*'),
    &UNRESERVED.remove(b'*').add(b'~'),
];

/// One spelling of a secret.
pub struct Form {
    pub name: SmolStr,
    pub bytes: Vec<u8>,
    /// It is base64, and so may have line breaks in it.
    may_wrap: bool,
}

/// How a form compares with a text from some place on.
pub enum Fit {
    Whole {
        end: usize,
    },
    /// They agree until the text ends.
    SoFar,
    No,
}

impl Form {
    pub fn all_of(name: &str, value: &[u8]) -> Vec<Self> {
        let value = value.trim_ascii();
        if value.len() < limits::MASKED_SECRET_BYTES {
            return Vec::new();
        }
        let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let mut plain = vec![value.to_vec()];
        plain.extend(lines.filter(|line| line.len() >= SECRET_LINE).map(<[u8]>::to_vec));
        plain.push(Token::new(String::from_utf8_lossy(value)).encoded().into());
        let quoted = in_json(value);
        // JSON is often carried as a text inside other JSON.
        let quoted_twice: Vec<_> =
            quoted.iter().flat_map(|once| in_json(once.as_bytes())).collect();
        plain.extend(
            [quoted, quoted_twice, in_url(value)].concat().into_iter().map(String::into_bytes),
        );

        let form = |bytes: Vec<u8>, may_wrap| Self { name: name.into(), bytes, may_wrap };
        let encoded = in_base64(value).map(|bytes| form(bytes, true));
        plain.into_iter().map(|bytes| form(bytes, false)).chain(encoded).collect()
    }

    /// Wherever the form is, one of these is there unbroken.
    pub fn anchors(&self) -> impl Iterator<Item = &[u8]> {
        let first = &self.bytes[..self.bytes.len().min(ANCHOR)];
        let second = self.bytes.get(ANCHOR..2 * ANCHOR).filter(|_| self.may_wrap);
        std::iter::once(first).chain(second)
    }

    pub fn fit(&self, text: &[u8], start: usize) -> Fit {
        let mut next = start;
        for expected in &self.bytes {
            if self.may_wrap && next > start {
                next += wrap_at(text, next);
            }
            match text.get(next) {
                Some(found) if found == expected => next += 1,
                Some(_) => return Fit::No,
                None => return Fit::SoFar,
            }
        }
        Fit::Whole { end: next }
    }

    /// The first place, from `from` on, where the form may have begun although `text` ends too soon to tell.
    pub fn begun_in(&self, text: &[u8], from: usize) -> Option<usize> {
        let longest = self.bytes.len() + 2 * self.bytes.len().div_ceil(BASE64_LINE);
        let from = from.max(text.len().saturating_sub(longest));
        let mut starts = memchr::memchr_iter(self.bytes[0], &text[from..]).map(|at| from + at);
        starts.find(|&start| matches!(self.fit(text, start), Fit::SoFar))
    }
}

/// Where a form may begin, given an anchor there. A second anchor counts if a line break cuts the first.
pub fn starts_for_anchor(anchor: usize) -> impl Iterator<Item = usize> {
    [ANCHOR + 2, ANCHOR + 1, 0].into_iter().filter_map(move |back| anchor.checked_sub(back))
}

/// The length of the line break at `place`, if it ends a line of base64.
fn wrap_at(text: &[u8], place: usize) -> usize {
    let length = match &text[place..] {
        [b'\r', b'\n', ..] => 2,
        [b'\n', ..] | [b'\r'] => 1,
        _ => return 0,
    };
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let line = place.checked_sub(BASE64_LINE).map(|start| &text[start..place]);
    if line.is_some_and(|line| line.iter().all(is_base64)) { length } else { 0 }
}

/// A secret can begin at any byte of a group of three. The digits at its ends also hold bits of its
/// neighbours, and are left out.
fn in_base64(value: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let encode = move |offset: usize| {
        let shifted = [&[0; 2][..offset], value].concat();
        let own_digits = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD]
            .map(|alphabet| alphabet.encode(&shifted).as_bytes()[own_digits.clone()].to_vec())
    };
    (0..3).flat_map(encode).filter(|digits| digits.len() >= ANCHOR)
}

/// Beside what JSON must escape, Python escapes what is not ASCII, PHP that and `/`, and Go HTML's signs.
fn in_json(value: &[u8]) -> Vec<String> {
    let quoted = serde_json::Value::from(String::from_utf8_lossy(value)).to_string();
    let minimal = &quoted[1..quoted.len() - 1];
    let escape = |is_escaped: fn(char) -> bool| -> String {
        let spell = |c: char| match is_escaped(c) {
            true => {
                c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
            }
            false => c.to_string(),
        };
        minimal.chars().map(spell).collect()
    };
    let ascii = escape(|c| !c.is_ascii());
    vec![minimal.into(), ascii.replace('/', "\\/"), ascii, escape(|c| "<>&".contains(c))]
}

fn in_url(value: &[u8]) -> Vec<String> {
    let mut spellings = Vec::new();
    for encoded in URL_ENCODINGS {
        let parts = || percent_encode(value, encoded);
        let lower_hex = |part: &str| match part.starts_with('%') {
            true => part.to_ascii_lowercase(),
            false => part.to_owned(),
        };
        for spelling in [parts().collect::<String>(), parts().map(lower_hex).collect()] {
            spellings.push(spelling.replace("%20", "+"));
            spellings.push(spelling);
        }
    }
    spellings
}
