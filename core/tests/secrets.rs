//! Masking finds a secret in each form, wherever the text is split.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use midrun_core::secrets::{MaskedStream, Secrets, Variables, mask_in};
use serde_json::json;

const TOKEN: &str = "tok/9f+Zq \"é\\7<x>~Lm0*Rr4&Ww2=Yy8?Kk5-Hh1_Dd6.Bb3:Ff9;Gg0,Jj7!Nn2(Pp4)Ss8";
const MASK: &str = "[masked:TOKEN]";

fn secrets() -> Secrets {
    Secrets::new([("TOKEN", TOKEN.as_bytes())])
}

fn masked_in_pieces<'a>(secrets: &Secrets, pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut stream = MaskedStream::new(secrets);
    let mut shown: Vec<u8> = pieces.into_iter().flat_map(|piece| stream.push(piece)).collect();
    shown.extend(stream.finish());
    String::from_utf8(shown).unwrap()
}

/// The masked text, which must be the same however the text arrives.
#[track_caller]
fn masked(secrets: &Secrets, text: &str) -> String {
    let whole = secrets.mask(text).into_owned();
    for split in 0..=text.len() {
        let (first, second) = text.as_bytes().split_at(split);
        assert_eq!(masked_in_pieces(secrets, [first, second]), whole, "split at {split}");
    }
    assert_eq!(masked_in_pieces(secrets, text.as_bytes().chunks(1)), whole);
    whole
}

#[test]
fn base64_is_masked_at_every_alignment_and_wherever_its_lines_break() {
    let secrets = secrets();
    for before in 0..60 {
        let text = format!("{}{TOKEN}\n", "x".repeat(before));
        for alphabet in [BASE64_STANDARD, BASE64_URL_SAFE] {
            let encoded = alphabet.encode(&text);
            for (width, line_break) in [(1000, ""), (76, "\n"), (64, "\r\n")] {
                let lines: Vec<_> = encoded.as_bytes().chunks(width).collect();
                let wrapped = String::from_utf8(lines.join(line_break.as_bytes())).unwrap();
                let shown = masked(&secrets, &wrapped).replace(['\r', '\n'], "");
                let (head, tail) = shown.split_once(MASK).expect(&wrapped);
                assert_eq!(head.len(), (before * 8).div_ceil(6));
                assert!(tail.len() <= 5, "{shown}");
            }
        }
    }
}

#[test]
fn text_that_only_begins_like_a_secret_is_left_as_it_is() {
    let text = format!("{0} and {0}", &TOKEN[..40]);
    assert_eq!(masked(&secrets(), &text), text);
}

#[test]
fn a_line_is_not_held_back_unless_it_may_be_a_secret() {
    let secrets = secrets();
    let mut stream = MaskedStream::new(&secrets);
    assert_eq!(stream.push(b"Built it, and passed\n"), b"Built it, and passed\n");
    assert_eq!(stream.push(b"Using tok/9"), b"Using ");
    assert_eq!(stream.push(b"0\n"), b"tok/90\n");
}

#[test]
fn a_secret_that_begins_with_another_is_masked_whole() {
    let secrets = Secrets::new([("SHORT", &b"abcdefghij"[..]), ("LONG", b"abcdefghij-and-more")]);
    assert_eq!(
        masked(&secrets, "abcdefghij-and-more abcdefghij-and"),
        "[masked:LONG] [masked:SHORT]-and"
    );
}

#[test]
fn each_line_of_a_key_is_masked_even_if_it_is_printed_with_a_prefix() {
    let secrets =
        Secrets::new([("KEY", &b"first-line-of-the-key\r\nsecond-line-of-the-key\n"[..])]);
    let shown = masked(&secrets, "+ first-line-of-the-key\n+ second-line-of-the-key\n");
    assert_eq!(shown, "+ [masked:KEY]\n+ [masked:KEY]\n");
}

#[test]
fn a_value_is_masked_in_its_texts_names_and_numbers() {
    let secrets = Secrets::new([("PIN", &b"492817"[..])]);
    let value = secrets.mask_value(json!({"492817": [492817, "pin 492817", 7, null]}));
    assert_eq!(value, json!({"[masked:PIN]": ["[masked:PIN]", "pin [masked:PIN]", 7, null]}));
}

#[test]
fn a_variable_is_secret_if_it_is_declared_or_is_long_and_has_a_telling_name() {
    for (name, value, is_secret) in [
        ("DECLARED", "four", true),
        ("DECLARED", "abc", false),
        ("A_TOKEN", "sixteen-bytes-16", true),
        ("A_SECRET", "sixteen-bytes-16", true),
        ("A_PASSWORD", "sixteen-bytes-16", true),
        ("AN_API_KEY", "sixteen-bytes-16", true),
        ("A_TOKEN", "fifteen-bytes-5", false),
        ("COMMIT", "9c1185a5c5e9fc54612808977ee8f548b2258d31", false),
    ] {
        let variables = Variables::from([(name.into(), value.into())]);
        let secrets = Secrets::among(&[&variables], |name| name == "DECLARED");
        assert_eq!(secrets.is_in(value.as_bytes()), is_secret, "{name}={value}");
    }
}

#[test]
fn only_a_whole_mask_counts_as_one() {
    assert_eq!(mask_in("a [masked: b] [masked:A_1]").as_deref(), Some("[masked:A_1]"));
    assert_eq!(mask_in("[masked] [masked:] [masked:A"), None);
}

#[test]
fn each_of_many_secrets_is_found_at_any_depth_in_a_long_text() {
    let values: Vec<String> = (0..40u8).map(|n| blake3::hash(&[n]).to_string()).collect();
    let secrets = Secrets::new(values.iter().map(|value| ("TOKEN", value.as_bytes())));
    for (value, depth) in values.iter().zip(4076..) {
        let padding = ".".repeat(depth);
        let masked = secrets.mask(&format!("{padding}{value} {}", values[0])).into_owned();
        assert_eq!(masked, format!("{padding}{MASK} {MASK}"));
    }
}
