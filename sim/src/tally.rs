//! How often each command, refusal, event and change of status was reached.

use std::collections::BTreeMap;

use midrun_core::fact::Fact;

const COMMANDS: &str =
    "answer cancel change move pause queue remove restart resume start submit update";
const REFUSALS: &str = "ambiguous-scope invalid-output invalid-settings limit-exceeded not-found not-permitted \
    patch-failed request-conflict run-finished run-unfinished scope-closed session-busy stale-change-number";
const FAULTS: &str = "crash dropped-report failed-commit other-branch repeated-report stale-owner";
const STATUSES: &str = "active>cancelled active>completed active>failed active>paused active>timed-out \
    active>waiting paused>active paused>cancelled paused>waiting waiting>active \
    waiting>paused";

#[derive(Debug, Default)]
pub struct Tally {
    pub transitions: u64,
    pub counts: BTreeMap<(&'static str, String), u64>,
}

impl Tally {
    pub fn count(&mut self, group: &'static str, name: impl Into<String>) {
        *self.counts.entry((group, name.into())).or_default() += 1;
    }

    pub fn merge(&mut self, other: Self) {
        self.transitions += other.transitions;
        other
            .counts
            .into_iter()
            .for_each(|(key, count)| *self.counts.entry(key).or_default() += count);
    }

    /// What a long enough simulation must reach, and this one has not.
    pub fn unreached(&self) -> Vec<String> {
        let listed =
            [("command", COMMANDS), ("refusal", REFUSALS), ("fault", FAULTS), ("status", STATUSES)];
        let listed = listed
            .into_iter()
            .flat_map(|(group, names)| names.split(' ').map(move |name| (group, name)));
        // The index stream's events are not a run's.
        let events = Fact::KINDS
            .iter()
            .filter(|kind| !["run-indexed", "run-abandoned", "run-pruned"].contains(kind));
        let wanted = listed.chain(events.map(|kind| ("event", *kind)));
        wanted
            .filter(|&(group, name)| !self.counts.contains_key(&(group, name.into())))
            .map(|(group, name)| format!("{group} {name}"))
            .collect()
    }
}
