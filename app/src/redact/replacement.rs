//! Works out what replaces an event or a value.

use midrun_core::log::{chain, check_value};
use midrun_core::secrets::Eraser;
use midrun_core::{Hash, Result};
use midrun_store::{Place, Reader};

/// What is to stand in a place.
#[derive(Default)]
pub struct Replacement {
    /// The hash that the place keeps.
    pub kept: Hash,
    pub hash: Hash,
    pub text: String,
}

pub fn replace(reader: &Reader, eraser: &Eraser, place: &Place) -> Result<Replacement> {
    match place {
        Place::Value(kept) => reader.blob(*kept, |stored| {
            let text = eraser.erase_from_value(check_value(*kept, stored, reader)?.0)?;
            Ok(Replacement { kept: *kept, hash: Hash::of(text.as_bytes()), text })
        }),
        Place::Event { stream, number } => {
            let mut previous = Hash::default();
            let mut replacement = Replacement::default();
            reader.scan(stream, number - 1..=*number, |row| {
                if row.number == *number {
                    let text = eraser
                        .erase_from_event(row.body)
                        .map_err(|error| chain::at(error, &stream.id, *number))?;
                    replacement = Replacement {
                        kept: row.hash()?,
                        hash: previous.link(text.as_bytes()),
                        text,
                    };
                }
                previous = row.hash()?;
                Ok(())
            })?;
            Ok(replacement)
        }
    }
}
