//! Reads lines from a source that may hold anything, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

/// How much of a line is read before its limit is chosen.
const OPENING_BYTES: usize = 16;

pub struct Lines<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    /// The last line was too long, and the rest of it has not been read.
    is_inside_line: bool,
    number: u64,
    offset: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A line, without the space at its end.
    Whole(&'a [u8]),
    /// A line of more than this many bytes. The next call passes over the rest of it.
    LongerThan(usize),
}

impl<R: Read> Lines<R> {
    pub fn new(input: BufReader<R>) -> Self {
        Self { input, line: Vec::new(), is_inside_line: false, number: 0, offset: 0 }
    }

    /// The next line that is not blank, if the input has not ended.
    pub fn next(&mut self, max_bytes: usize) -> io::Result<Option<Line<'_>>> {
        self.next_by_opening(|_| max_bytes)
    }

    /// Like [`Self::next`], with a limit that depends on how the line begins.
    pub fn next_by_opening(
        &mut self,
        max_bytes: impl Fn(&[u8]) -> usize,
    ) -> io::Result<Option<Line<'_>>> {
        if std::mem::take(&mut self.is_inside_line) {
            self.offset += self.input.skip_until(b'\n')? as u64;
        }
        loop {
            self.line.clear();
            self.read_up_to(OPENING_BYTES)?;
            if self.line.is_empty() {
                return Ok(None);
            }
            self.number += 1;
            let max_bytes = max_bytes(&self.line);
            self.read_up_to(max_bytes + 1)?;
            if self.line.len() > max_bytes && !self.line.ends_with(b"\n") {
                self.is_inside_line = true;
                return Ok(Some(Line::LongerThan(max_bytes)));
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(Line::Whole(self.line.trim_ascii_end())));
            }
        }
    }

    /// Whether another line has arrived whole, so that reading it would not wait.
    pub fn has_line(&self) -> bool {
        !self.is_inside_line && self.input.buffer().trim_ascii_start().contains(&b'\n')
    }

    /// The number of the latest line, from 1. Blank lines count.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Reads on until the line has ended or has `length` bytes.
    fn read_up_to(&mut self, length: usize) -> io::Result<()> {
        if self.line.ends_with(b"\n") {
            return Ok(());
        }
        let room = length.saturating_sub(self.line.len()) as u64;
        self.offset += self.input.by_ref().take(room).read_until(b'\n', &mut self.line)? as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_at_the_limit_is_whole_and_a_longer_one_is_passed_over() {
        let text = format!("{}\n \r\n{}\nlast", "a".repeat(20), "b".repeat(21));
        let mut lines = Lines::new(BufReader::new(text.as_bytes()));
        assert_eq!(lines.next(20).unwrap(), Some(Line::Whole(&[b'a'; 20])));
        assert_eq!(lines.next(20).unwrap(), Some(Line::LongerThan(20)));
        assert_eq!(lines.next(20).unwrap(), Some(Line::Whole(b"last")));
        assert_eq!((lines.number(), lines.offset()), (4, text.len() as u64));
        assert_eq!(lines.next(20).unwrap(), None);
    }
}
