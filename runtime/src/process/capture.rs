//! Keeps the head and tail of an output of any length.

use std::collections::VecDeque;

use midrun_core::text::{cut_mark, cut_middle};

pub struct Capture {
    max: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

impl Capture {
    pub fn new(max: usize) -> Self {
        Self { max, head: Vec::new(), tail: VecDeque::new(), total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (head, rest) = bytes.split_at(bytes.len().min(self.max / 2 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(self.max - self.max / 2));
    }

    /// At most `max` bytes of text, with the cut marked.
    pub fn finish(mut self) -> String {
        self.head.extend(self.tail);
        let text = String::from_utf8_lossy(&self.head);
        if self.total.max(text.len()) <= self.max {
            return text.into_owned();
        }
        // Bytes that are not UTF-8 grow when they are replaced, so this may cut a short output too.
        cut_middle(&text, self.max, &cut_mark(self.total))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capture(max: usize, chunks: &[&str]) -> String {
        let mut capture = Capture::new(max);
        chunks.iter().for_each(|chunk| capture.push(chunk.as_bytes()));
        capture.finish()
    }

    #[test]
    fn output_at_the_limit_is_whole_and_one_byte_more_is_cut() {
        let (start, end) = ("a".repeat(21), "z".repeat(19));
        assert_eq!(capture(40, &[&start, &end]), format!("{start}{end}"));
        assert_eq!(capture(40, &[&start, "-", &end]), "aaaaa\n[… cut from 41 bytes …]\nzzzzz");
    }
}
