//! Text that is safe to put on a terminal. Users' text goes through [`clean`], so it stays text.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};
use midrun_projections::Tone;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub fn json_line(document: &impl Serialize) -> String {
    json_safe(serde_json::to_string(document).expect("documents have string keys")) + "\n"
}

pub fn pretty(value: &serde_json::Value) -> String {
    json_safe(format!("{value:#}\n"))
}

/// Escapes the controls that JSON allows inside strings.
fn json_safe(json: String) -> String {
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    let mut safe = String::new();
    for c in json.chars() {
        if c != '\n' && is_unsafe(c) {
            safe += &format!("\\u{:04x}", c as u32);
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Controls, and the marks that reorder or break a line.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text with its controls made visible. Newlines and tabs stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    let escapes = |c: char| is_unsafe(c) && c != '\n' && c != '\t';
    if !text.contains(escapes) {
        return text.into();
    }
    let escaped = |c: char| if escapes(c) { c.escape_default().to_string() } else { c.into() };
    text.replace("\r\n", "\n").chars().map(escaped).collect::<String>().into()
}

/// Clean text on one line.
pub fn one_line(text: &str) -> String {
    clean(text.trim_end()).replace('\n', " ⏎ ").replace('\t', " ")
}

/// At most `columns` terminal columns of `text`.
pub fn fit(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 1;
    let kept = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= columns
    });
    kept.chain(['…']).collect::<String>().into()
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Quiet => Style::new().dimmed(),
        Tone::Plain => Style::new(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Steered => AnsiColor::Cyan.on_default(),
        Tone::Warning => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
    }
}

pub fn paint(tone: Tone, text: &str) -> String {
    let style = style(tone);
    format!("{style}{text}{style:#}")
}

pub fn bold(tone: Tone, text: &str) -> String {
    let style = style(tone).bold();
    format!("{style}{text}{style:#}")
}
