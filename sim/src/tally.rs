//! How often each command, refusal, event, fault and change of state was reached.

use std::collections::BTreeMap;
use std::fmt::Display;

use midrun_core::fact::{Fact, Presentation};
use midrun_core::run::{FollowUpState, Phase, Run};

const COMMANDS: &str =
    "answer cancel change move pause queue remove restart resume start submit update";
const WANTED: [(&str, &str); 9] = [
    ("command by Controller", COMMANDS),
    ("command by Human", COMMANDS),
    ("command by Model", COMMANDS),
    (
        "refusal",
        "ambiguous-scope invalid-input invalid-output invalid-patch invalid-settings \
         limit-exceeded no-settings not-found not-permitted patch-failed request-conflict \
         run-finished run-unfinished scope-closed session-busy stale-change-number",
    ),
    ("fault", "crash dropped-report failed-commit other-branch park repeated-report stale-owner"),
    // A step is stopped before its run is cancelled, so nothing goes from waiting to an end.
    (
        "status",
        "active>cancelled active>completed active>failed active>paused active>timed-out \
         active>waiting paused>active paused>cancelled paused>waiting waiting>active waiting>paused",
    ),
    (
        "follow-up",
        "queued>cancelled queued>pending-presentation queued>ready queued>removed \
         pending-presentation>ready pending-presentation>removed ready>removed ready>sent",
    ),
    ("closing turn", "pending>settled pending>unavailable"),
    ("pause", "aborted crash-loop provider-error requested turn-lost"),
];

/// The states of a run whose changes are counted.
pub struct States {
    phase: Phase,
    presentation: Option<Presentation>,
    follow_ups: Vec<FollowUpState>,
}

impl States {
    pub fn of(run: &Run) -> Self {
        let follow_ups = run.outbox.follow_ups.iter().map(|it| run.outbox.state(it)).collect();
        Self { phase: run.phase(), presentation: run.outbox.presentation, follow_ups }
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub transitions: u64,
    pub counts: BTreeMap<(String, String), u64>,
}

impl Tally {
    pub fn count(&mut self, group: impl Display, name: impl Display) {
        *self.counts.entry((group.to_string(), name.to_string())).or_default() += 1;
    }

    /// Counts each change of state from `before` to `after`.
    pub fn compare(&mut self, before: &States, after: &States) {
        self.change("status", before.phase, after.phase);
        if let Some((before, after)) = before.presentation.zip(after.presentation) {
            self.change("closing turn", before, after);
        }
        for (before, after) in before.follow_ups.iter().zip(&after.follow_ups) {
            self.change("follow-up", before, after);
        }
    }

    fn change<T: Copy + Display + PartialEq>(&mut self, group: &str, before: T, after: T) {
        if before != after {
            self.count(group, format_args!("{before}>{after}"));
        }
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
        let listed = WANTED
            .into_iter()
            .flat_map(|(group, names)| names.split(' ').map(move |name| (group, name)));
        // The index stream's events are not a run's.
        let events = Fact::KINDS
            .iter()
            .filter(|kind| !["run-indexed", "run-abandoned", "run-pruned"].contains(kind));
        let wanted = listed.chain(events.map(|kind| ("event", *kind)));
        wanted
            .filter(|&(group, name)| !self.counts.contains_key(&(group.into(), name.into())))
            .map(|(group, name)| format!("{group} {name}"))
            .collect()
    }
}
