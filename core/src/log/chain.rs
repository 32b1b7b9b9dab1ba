//! A stream's hash chain: `hash = BLAKE3(previous hash ‖ canonical event bytes)`.

pub use super::head::Head;
use crate::log::{ErasedBy, Event, Record, Replacements, RunId};
use crate::{Code, Error, Hash, Result, json};

impl Head {
    /// Adds `event` to the chain, and returns it with the bytes to store.
    pub fn seal(&mut self, event: Event) -> (Record, String) {
        debug_assert_eq!(event.number, self.length + 1);
        let body = json::to_canonical(&event);
        *self = Self { hash: self.hash.link(body.as_bytes()), length: event.number };
        (Record { hash: self.hash, event }, body)
    }

    /// Reads the stored event that should come next in `stream`, and moves past it.
    pub fn follow(
        &mut self,
        stream: &RunId,
        hash: Hash,
        body: &[u8],
        replacements: &dyn Replacements,
    ) -> Result<(Record, ErasedBy)> {
        let number = self.length + 1;
        let check = || {
            let erased_by = replacements.account_for("its hash", hash, self.hash.link(body))?;
            Ok((Record { hash, event: self.read_next(stream, body)? }, erased_by))
        };
        let followed = check().map_err(|error| at(error, stream, number))?;
        *self = Self { hash, length: number };
        Ok(followed)
    }

    fn read_next(self, stream: &RunId, body: &[u8]) -> Result<Event> {
        let event = read(body)?;
        if event.stream != *stream {
            return Err(Error::mismatch("its stream", stream, &event.stream));
        }
        if event.number != self.length + 1 {
            return Err(Error::mismatch("its number", self.length + 1, event.number));
        }
        Ok(event)
    }

    /// Checks that a stream which was read up to here ends where `recorded` says.
    pub fn ends_at(self, stream: &RunId, recorded: Self) -> Result<()> {
        if self == recorded {
            return Ok(());
        }
        // If the lengths differ, the fault is at the first event that only one of them has.
        let number = if self.length == recorded.length {
            self.length
        } else {
            self.length.min(recorded.length) + 1
        };
        Err(at(Error::mismatch("the end of the stream", recorded, self), stream, number))
    }
}

/// Parses an event without checking its link.
pub fn read(body: &[u8]) -> Result<Event> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Error::corrupt(format!("it cannot be read: {}", crate::text::clip(&why.to_string(), 120)))
    };
    // Validating once is faster than letting the parser validate each string.
    let text = std::str::from_utf8(body).map_err(|error| unreadable(&error))?;
    serde_json::from_str(text).map_err(|error| {
        // serde has no other way of telling that it met a type or a member that it does not know.
        if error.to_string().starts_with("unknown ") {
            return unreadable(&error)
                .recoded(Code::UnsupportedStore)
                .with_hint("a later release of midrun wrote it. Upgrade to that one");
        }
        unreadable(&error)
    })
}

/// Names the event that an error is about.
pub fn at(error: Error, stream: &RunId, number: u64) -> Error {
    error.at(format_args!("{stream}, event {number}"))
}
