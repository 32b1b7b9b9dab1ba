//! Writing to stdout and stderr.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use midrun::{Diagnostic, Error, Result};
use midrun_app::Page;
use midrun_projections::{Detail, Tone};
use serde::Serialize;

use crate::exit::Exit;
use crate::hints;
use crate::text::{bold, clean, json_line, paint};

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
        if self.json {
            print_raw(&json_line(document))?;
        } else {
            print(&for_people(document))?;
        }
        Ok(Exit::Done)
    }

    pub fn error(self, error: Error) -> Exit {
        let error = hints::for_command_line(error);
        if self.json {
            // There is nowhere left to report a failure to report.
            let _ = print(&json_line(&serde_json::json!({"error": error})));
        } else {
            for diagnostic in error.diagnostics() {
                note(&snippet(diagnostic));
            }
            note(&describe(&error));
        }
        Exit::from(&error)
    }
}

/// The rows of a page. If the list goes on, this says so on stderr: `which` is "latest", for example.
pub fn rows_of<T>(page: Page<T>, which: &str) -> Vec<T> {
    if page.has_more {
        let shown = page.rows.len();
        note(&paint(
            Tone::Quiet,
            &format!("Showing the {which} {shown}. Pass --limit or --all for more.\n"),
        ));
    }
    page.rows
}

pub fn describe(error: &Error) -> String {
    let cause = format!("{} {}\n", bold(Tone::Bad, "error:"), clean(error.message()));
    match error.diagnostics() {
        [] => format!(
            "{cause}{} {}\n",
            bold(Tone::Steered, " hint:"),
            clean(&hints::wording(error.advice()))
        ),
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

/// The width of the terminal on stdout. A pipe has none, and gets whole lines.
pub fn columns() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| size.ws_col.into())
        .filter(|&width| width > 0)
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
