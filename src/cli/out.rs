//! Everything that reaches the terminal. Users' text goes through [`clean`], so it stays text.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use midrun::{Diagnostic, Error, Result};
use midrun_projections::{Detail, Tone};
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::Exit;
use crate::args::Page;

#[derive(Clone, Copy)]
pub struct Out {
    pub json: bool,
    pub detail: Detail,
}

impl Out {
    pub fn new(json: bool, full: bool) -> Self {
        Self { json, detail: if full { Detail::Full } else { Detail::Private } }
    }

    /// Prints `document` as JSON, or else what `for_people` makes of it.
    pub fn show<T: Serialize>(
        self,
        document: &T,
        for_people: impl FnOnce(&T) -> String,
    ) -> Result<Exit> {
        if self.json { print_raw(&json_line(document)) } else { print(&for_people(document)) }
            .map(|()| Exit::Done)
    }

    pub fn error(self, error: &Error) -> Exit {
        if self.json {
            // There is nowhere left to report a failure to report.
            let _ = print(&json_line(&serde_json::json!({"error": error})));
        } else {
            error.diagnostics().iter().for_each(|diagnostic| note(&snippet(diagnostic)));
            note(&describe(error));
        }
        error.into()
    }

    /// Cuts a list to its page, and says so if that leaves any out.
    pub fn keep<T>(self, rows: &mut Vec<T>, page: Page, which: &str) {
        if rows.len() > page.max() {
            rows.truncate(page.max());
            note(&paint(
                Tone::Quiet,
                &format!("Showing the {which} {}. Pass --limit or --all for more.\n", rows.len()),
            ));
        }
    }
}

pub fn describe(error: &Error) -> String {
    let cause = format!("{} {}\n", bold(Tone::Bad, "error:"), clean(error.message()));
    match error.diagnostics() {
        [] => format!("{cause}{} {}\n", bold(Tone::Steered, " hint:"), clean(error.hint())),
        // Each has had its own.
        _ => cause,
    }
}

/// Writes to stdout, without colour if that is not wanted.
pub fn print(text: &str) -> Result<()> {
    written(try_print(text))
}

/// Writes exactly these bytes to stdout.
pub fn print_raw(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// A reader that has gone is no error.
fn written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to stdout", error))
        }
        _ => Ok(()),
    }
}

pub fn try_print(text: &str) -> io::Result<()> {
    write_styled(io::stdout().lock(), text)
}

/// One write, where stripping as it goes would make one for each styled span.
fn write_styled(mut stream: impl anstream::stream::RawStream, text: &str) -> io::Result<()> {
    match anstream::AutoStream::choice(&stream) {
        anstream::ColorChoice::Never => {
            stream.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())?
        }
        _ => stream.write_all(text.as_bytes())?,
    }
    stream.flush()
}

/// Writes to stderr, whose failure changes nothing.
pub fn note(text: &str) {
    let _ = try_note(text);
}

pub fn try_note(text: &str) -> io::Result<()> {
    write_styled(io::stderr().lock(), text)
}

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
    json.chars().fold(String::new(), |mut out, c| {
        let _ = if c != '\n' && is_unsafe(c) {
            write!(out, "\\u{:04x}", c as u32)
        } else {
            out.write_char(c)
        };
        out
    })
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

/// The width of the terminal on stdout. A pipe has none, and gets whole lines.
pub fn columns() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| size.ws_col.into())
        .filter(|&width| width > 0)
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

/// Aligned columns under a header. On a narrow terminal the last column is cut, and those whose title
/// ends in `?` are left out, rightmost first, to make room for it.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = (Tone, [String; N])>,
) -> String {
    let mut lines = vec![(Tone::Quiet, header.map(|title| title.replace('?', "")))];
    lines.extend(rows.into_iter().map(|(tone, cells)| (tone, cells.map(|cell| one_line(&cell)))));
    let width = |column: usize| {
        lines.iter().map(|(_, cells)| cells[column].width()).max().unwrap_or(0).min(48)
    };
    let mut shown: Vec<(usize, usize)> = (0..N - 1).map(|column| (column, width(column))).collect();
    let columns = columns().unwrap_or(usize::MAX);
    while shown.iter().map(|(_, width)| width + 2).sum::<usize>() + width(N - 1).min(32) > columns
        && let Some(spare) = shown.iter().rposition(|(column, _)| header[*column].ends_with('?'))
    {
        shown.remove(spare);
    }
    let render = |(tone, cells): &(Tone, [String; N])| {
        let padded = shown.iter().map(|&(column, width)| {
            let cell = fit(&cells[column], width);
            format!("{cell}{}", " ".repeat(width + 2 - cell.width()))
        });
        paint(*tone, &fit((padded.collect::<String>() + &cells[N - 1]).trim_end(), columns)) + "\n"
    };
    lines.iter().map(render).collect()
}

fn snippet(diagnostic: &Diagnostic) -> String {
    let Diagnostic { file, line, message, hint, excerpt, span: (start, end), .. } = diagnostic;
    let [before, marked, after] =
        [&excerpt[..*start], &excerpt[*start..*end], &excerpt[*end..]].map(clean);
    let marker = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let source = Snippet::source([before, marked, after].concat())
        .line_start(*line)
        .path(clean(file))
        .annotation(marker);
    let group = Level::ERROR
        .primary_title(clean(message))
        .element(source)
        .element(Level::HELP.message(clean(hint)));
    Renderer::styled().render(&[group]) + "\n\n"
}
