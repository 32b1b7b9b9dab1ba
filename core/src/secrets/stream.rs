//! Masks a text that arrives in pieces.

use super::forms::BASE64_LINE;
use super::{Secrets, mask_for};

/// It holds back only what may be the beginning of a secret, so a live output is not delayed.
pub struct MaskedStream<'a> {
    secrets: &'a Secrets,
    /// The last of what has been given out, and then what is held back.
    text: Vec<u8>,
    held_from: usize,
}

impl<'a> MaskedStream<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, text: Vec::new(), held_from: 0 }
    }

    /// Takes the next piece, and returns what can now be shown.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        if self.secrets.forms.is_empty() {
            return piece.to_vec();
        }
        self.text.extend_from_slice(piece);
        let begun =
            self.secrets.forms.iter().filter_map(|form| form.begun_in(&self.text, self.held_from));
        let shown = self.give_out(begun.min().unwrap_or(self.text.len()));

        // Whether a line break is part of some base64 depends on the line before it.
        let forgotten = self.held_from.saturating_sub(BASE64_LINE);
        self.text.drain(..forgotten);
        self.held_from -= forgotten;
        shown
    }

    /// Returns what was held back.
    pub fn finish(mut self) -> Vec<u8> {
        self.give_out(self.text.len())
    }

    /// Gives out the text up to `end`, or beyond it to the end of a secret.
    fn give_out(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::with_capacity(end - self.held_from);
        while let Some(found) = self.secrets.find(&self.text, self.held_from)
            && found.place.start < end
        {
            shown.extend_from_slice(&self.text[self.held_from..found.place.start]);
            shown.extend_from_slice(mask_for(found.name).as_bytes());
            self.held_from = found.place.end;
        }
        if self.held_from < end {
            shown.extend_from_slice(&self.text[self.held_from..end]);
            self.held_from = end;
        }
        shown
    }
}
