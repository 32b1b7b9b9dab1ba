//! Finds the places in a text where a secret may be.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::forms::{ANCHOR, Form};

/// aho-corasick searches for this many patterns with vector instructions, and for more ten times as slowly.
const GROUP: usize = 64;
/// The groups take turns over this many bytes, so that one with no match does not read to the end each time.
const STRETCH: usize = 4096;

pub struct Anchors(Vec<AhoCorasick>);

impl Anchors {
    pub const NONE: Self = Self(Vec::new());

    pub fn of(forms: &[Form]) -> Self {
        let distinct = Vec::from_iter(BTreeSet::from_iter(forms.iter().flat_map(Form::anchors)));
        // Building a DFA would add a millisecond to every command.
        let searcher = |group| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(group)
                .expect("a group is far too small to overflow the automaton")
        };
        Self(distinct.chunks(GROUP).map(searcher).collect())
    }

    /// Where the first anchor from `from` on begins.
    pub fn find(&self, text: &[u8], from: usize) -> Option<usize> {
        (from..text.len()).step_by(STRETCH).find_map(|start| {
            let stretch = Input::new(text).range(start..text.len().min(start + STRETCH + ANCHOR));
            let found = self.0.iter().filter_map(|group| group.find(stretch.clone()));
            found.map(|anchor| anchor.start()).min().filter(|anchor| *anchor < start + STRETCH)
        })
    }
}
