//! `log`.

use std::time::Duration;

use midrun::{Event, Fact, Record, Result};
use midrun_projections::Line;
use midrun_runtime::Want;

use crate::app::App;
use crate::args::Log;
use crate::out::{json_line, try_print};
use crate::{Exit, render};

const POLL: Duration = Duration::from_millis(50);

pub fn log(app: &App, filters: &Log) -> Result<Exit> {
    let line =
        |record: &Record| filters.admit(&record.event).then(|| Line::of(record, app.out.detail));
    // False once nobody is reading.
    let emit = |line: &Line| {
        let stream =
            if filters.every_run { format!("{:<8} ", line.stream.short()) } else { String::new() };
        try_print(&if app.out.json { json_line(line) } else { stream + &render::log_line(line) })
            .is_ok()
    };
    if filters.every_run {
        let client = app.store()?;
        let mut position = client.store.reader().position()?;
        loop {
            let batch = client.store.reader().after_position(position)?;
            match batch.last() {
                Some((last, _)) => position = *last,
                None => std::thread::sleep(POLL),
            }
            if !batch.iter().filter_map(|(_, record)| line(record)).all(|line| emit(&line)) {
                return Ok(Exit::Done);
            }
        }
    }

    let (client, run) = app.open(&filters.listing.target, Want::Any)?;
    let (reader, page) = (client.store.reader(), filters.listing.page);
    let (stream, mut lines) = (reader.stream(&run)?, Vec::new());
    reader.latest(
        &stream,
        &filters.kinds.iter().map(String::as_str).collect::<Vec<_>>(),
        |record| {
            lines.extend(line(&record));
            lines.len() <= page.max()
        },
    )?;
    app.out.keep(&mut lines, page, "latest");
    lines.reverse();
    if !filters.follow {
        return app.out.show(&lines, |lines| lines.iter().map(render::log_line).collect());
    }
    let (mut head, mut read) = (stream.head, lines.iter().all(emit));
    while read {
        let (open, stream) =
            reader.consistently(|| Ok((reader.summary(&run)?.open, reader.stream(&run)?)))?;
        while read && head != stream.head {
            let batch = reader.next_batch(&stream, &mut head)?;
            read = batch.iter().filter_map(|(record, _)| line(record)).all(|line| emit(&line));
        }
        if !open {
            break;
        }
        std::thread::sleep(POLL);
    }
    Ok(Exit::Done)
}

impl Log {
    fn admit(&self, event: &Event) -> bool {
        let node = match &event.fact {
            Fact::StepStarted { step, .. } | Fact::StepStopped { step, .. } => {
                Some(step.node.as_str())
            }
            Fact::StepFinished(finish) => Some(finish.step.node.as_str()),
            _ => None,
        };
        (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == event.fact.kind()))
            && self.actor.as_ref().is_none_or(|actor| *actor == event.actor.kind.to_string())
            && self.node.as_deref().is_none_or(|wanted| node == Some(wanted))
            && self.since.is_none_or(|age| midrun_runtime::now().since(event.at) <= age)
    }
}
