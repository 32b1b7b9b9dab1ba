//! `midrun watch`: follows runs, and scrubs through their history. It only reads.

mod draw;
mod model;

use std::io::IsTerminal;
use std::time::Duration;

use midrun::{Code, Error, Result};
use midrun_app::Want;
use model::Viewer;
use ratatui::DefaultTerminal;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use crate::args::Target;
use crate::exit::Exit;
use crate::invocation::Invocation;

const POLL: Duration = Duration::from_millis(100);

pub fn watch(
    cli: &Invocation,
    print: Option<(u16, u16)>,
    at: Option<u64>,
    target: &Target,
) -> Result<Exit> {
    let (app, run) = match cli.open(target, Want::Any) {
        Ok((app, run)) => (app, Some(run)),
        // With no one run to mean, begin at the newest.
        Err(error) if target.run.is_none() && error.code() != Code::Corrupt => (cli.store()?, None),
        Err(error) => return Err(error),
    };
    let mut viewer = Viewer::new(app, run, at, cli.out.detail)?;
    if let Some((columns, rows)) = print {
        let mut screen = Buffer::empty(Rect::new(0, 0, columns, rows));
        draw::screen(&viewer, &mut screen);
        return crate::out::print(&text(&screen)).map(|()| Exit::Done);
    }
    if !std::io::stdout().is_terminal() {
        return Err(Error::new(Code::Usage, "watch needs a terminal")
            .with_hint("use --print 100x30, or `midrun log --follow`"));
    }
    let result = interact(&mut ratatui::try_init().map_err(failed)?, &mut viewer);
    ratatui::restore();
    result.map(|()| Exit::Done)
}

fn failed(error: std::io::Error) -> Error {
    Error::io("use the terminal", error)
}

fn interact(terminal: &mut DefaultTerminal, viewer: &mut Viewer) -> Result<()> {
    let mut stale = true;
    loop {
        if stale {
            terminal.draw(|frame| draw::screen(viewer, frame.buffer_mut())).map_err(failed)?;
        }
        stale = event::poll(POLL).map_err(failed)?;
        // Keys that are held down are all taken before the next redraw.
        while event::poll(Duration::ZERO).map_err(failed)? {
            let Event::Key(KeyEvent { code, modifiers, .. }) = event::read().map_err(failed)?
            else {
                continue;
            };
            match code {
                KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                KeyCode::Char('c') if modifiers.contains(KeyModifiers::CONTROL) => return Ok(()),
                KeyCode::Left | KeyCode::Char('h') => viewer.scrub(-1),
                KeyCode::Right | KeyCode::Char('l') => viewer.scrub(1),
                KeyCode::PageUp => viewer.scrub(-50),
                KeyCode::PageDown => viewer.scrub(50),
                KeyCode::Home | KeyCode::Char('g') => viewer.scrub(i64::MIN),
                KeyCode::End | KeyCode::Char('G') => viewer.scrub(i64::MAX),
                KeyCode::Up | KeyCode::Char('k') => viewer.select(-1),
                KeyCode::Down | KeyCode::Char('j') => viewer.select(1),
                _ => {}
            }
        }
        stale |= viewer.refresh()?;
    }
}

fn text(screen: &Buffer) -> String {
    let line = |cells: &[ratatui::buffer::Cell]| {
        let mut line = String::new();
        let mut covered = 0;
        for cell in cells {
            // A wide character covers the cell after it.
            if covered == 0 {
                line += cell.symbol();
                covered = cell.symbol().width();
            }
            covered = covered.saturating_sub(1);
        }
        line.trim_end().to_owned() + "\n"
    };
    screen.content.chunks(screen.area.width.max(1).into()).map(line).collect()
}
