//! How often each command, refusal, event, fault and change of state was reached.

use std::collections::BTreeMap;
use std::fmt::Display;

use midrun_core::log::fact::{Fact, Presentation};
use midrun_core::run::{FollowUpState, Phase, Run};

const COMMANDS_OF_MODELS: &str =
    "answer cancel change move pause queue remove restart resume start submit update";
const ALL_COMMANDS: &str = "adopt answer cancel change move pause prune queue redact remove restart resume start submit update";

/// Each group, with the names in it that a long enough simulation must reach.
const WANTED: &[(&str, &str)] = &[
    ("command by Controller", ALL_COMMANDS),
    ("command by Human", ALL_COMMANDS),
    ("command by Model", COMMANDS_OF_MODELS),
    (
        "refusal",
        "ambiguous-scope invalid-input invalid-output invalid-patch invalid-settings \
         limit-exceeded no-settings not-found not-permitted patch-failed request-conflict \
         run-finished run-unfinished scope-closed session-busy stale-change-number",
    ),
    (
        "fault",
        "crash dropped-report failed-commit missing-secret old-job-report old-job-report-during-a-job \
         other-branch park repeated-report stale-owner",
    ),
    ("takeover", "after-a-crash of-a-free-session with-an-adoption"),
    ("restart", "continued from-the-start"),
    ("prune", "under-a-live-owner with-no-owner"),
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
    (
        "pause",
        "aborted crash-loop missing-secret provider-error requested standing-decision turn-lost untrusted",
    ),
    ("grant", "confirmed signed"),
    ("scheme", "a-run-after-a-decision"),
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
    /// Each key is a group and a name, such as `fault crash`.
    pub counts: BTreeMap<String, u64>,
}

impl Tally {
    pub fn count(&mut self, group: impl Display, name: impl Display) {
        *self.counts.entry(label(group, name)).or_default() += 1;
    }

    /// Counts each change of state from `before` to `after`.
    pub fn compare(&mut self, before: &States, after: &States) {
        self.change("status", before.phase, after.phase);
        if let Some(before) = before.presentation
            && let Some(after) = after.presentation
        {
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
        for (key, count) in other.counts {
            *self.counts.entry(key).or_default() += count;
        }
    }

    /// What a long enough simulation must reach, and this one has not.
    pub fn unreached(&self) -> Vec<String> {
        let mut wanted = Vec::new();
        for (group, names) in WANTED {
            wanted.extend(names.split(' ').map(|name| label(group, name)));
        }
        // Only a damaged run is abandoned, and the simulator damages none.
        let events = Fact::KINDS.iter().filter(|kind| **kind != "run-abandoned");
        wanted.extend(events.map(|kind| label("event", kind)));
        wanted.retain(|label| !self.counts.contains_key(label));
        wanted
    }
}

fn label(group: impl Display, name: impl Display) -> String {
    format!("{group} {name}")
}
