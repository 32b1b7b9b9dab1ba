//! Groups of options, which several commands and the slash commands share.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use midrun::Settle;
use midrun_core::decide::launch;
use midrun_core::log::IdempotencyKey;
use midrun_core::time::Millis;

#[derive(Args, Clone, Default)]
pub struct Target {
    /// The run, by any unique prefix of its ID [default: MIDRUN_RUN, else this folder's run]
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
}

#[derive(Args)]
pub struct Whole {
    /// One run, by any unique prefix of its ID [default: the whole store]
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
}

#[derive(Args, Clone, Default)]
pub struct Keyed {
    /// Makes the command safe to repeat: a repeat gets the first result
    #[arg(long, value_name = "ID")]
    pub request_id: Option<String>,
}

#[derive(Args, Clone, Default)]
pub struct Write {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub keyed: Keyed,
}

#[derive(Args)]
pub struct Create {
    /// A path, or a name from `midrun list`
    pub workflow: String,
    /// Short for --input '{"task": TASK}'
    pub task: Option<String>,
    /// The run's input: JSON, @FILE, or - for stdin
    #[arg(long, value_name = "JSON")]
    pub input: Option<String>,
    /// Change the initial settings, as `midrun set` would
    #[arg(long, value_name = "ASSIGNMENT")]
    pub set: Vec<String>,
    /// The conversation that it belongs to [default: the caller's, else a new one]
    #[arg(long, value_name = "NAME")]
    pub session: Option<String>,
    /// A shell command that takes each message on stdin. It is remembered
    #[arg(long, value_name = "COMMAND")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub keyed: Keyed,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Waiting {
    /// Stay while the run waits for an answer or a submission [default at a terminal]
    #[arg(long, conflicts_with = "no_wait")]
    pub wait: bool,
    /// Return whenever the run has to wait
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args, Default)]
pub struct Resume {
    #[command(flatten)]
    pub settling: Settling,
    /// Move the run out of its session, into --session or a new one
    #[arg(long)]
    pub adopt: bool,
    /// The session that adopts it
    #[arg(long, value_name = "NAME", requires = "adopt")]
    pub session: Option<String>,
    /// Send its messages to this command from now on
    #[arg(long, value_name = "COMMAND")]
    pub agent: Option<String>,
    /// Work in this folder from now on, as after the project has been moved
    #[arg(long, value_name = "PATH")]
    pub folder: Option<PathBuf>,
    #[command(flatten)]
    pub waiting: Waiting,
    #[command(flatten)]
    pub write: Write,
    /// It follows a start, and so must lift neither the pause that a run began in nor, if the start
    /// was only a repeat, one made since.
    #[arg(skip)]
    pub keep_pause: bool,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Settling {
    /// Run an uncertain step again, or send a doubted message again
    #[arg(long, conflicts_with = "skip")]
    pub retry: bool,
    /// Go on without an uncertain step or a doubted message
    #[arg(long)]
    pub skip: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Keeping {
    /// Keep finished work, and begin at the step that failed
    #[arg(long = "continue")]
    pub keep_work: bool,
    /// Queue its cancelled follow-ups again
    #[arg(long)]
    pub requeue: bool,
}

#[derive(Args)]
pub struct Restart {
    #[command(flatten)]
    pub keeping: Keeping,
    /// Execute the new run at once
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub write: Write,
}

#[derive(Args)]
pub struct Change {
    /// An ID, a mount path or `root`. Needed when several scopes are open
    #[arg(long)]
    pub scope: Option<String>,
    /// Refuse the change unless the scope is at this change number
    #[arg(long, value_name = "N")]
    pub expect: Option<u64>,
    #[command(flatten)]
    pub write: Write,
}

#[derive(Args)]
pub struct Scoped {
    /// An ID, a mount path or `root`, open or closed
    #[arg(long)]
    pub scope: Option<String>,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Args, Clone, Copy)]
pub struct Page {
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub limit: usize,
    /// Show them all
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
}

#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub page: Page,
}

#[derive(Args)]
pub struct Log {
    /// Only events of this type. May be repeated
    #[arg(long = "type", value_name = "TYPE", value_parser = midrun::Fact::KINDS.to_vec(), hide_possible_values = true)]
    pub kinds: Vec<String>,
    /// Only events by this type of actor
    #[arg(long, value_parser = ["session", "human", "controller", "policy"])]
    pub actor: Option<String>,
    /// Only events that start or end this node
    #[arg(long)]
    pub node: Option<String>,
    /// Only events from this long ago or later, such as 2h
    #[arg(long, value_name = "DURATION")]
    pub since: Option<Millis>,
    /// Go on printing until the run has nothing left to do. With --json, one document a line
    #[arg(long, short)]
    pub follow: bool,
    /// Follow new events of every run in the store, until interrupted
    #[arg(long, requires = "follow", conflicts_with = "run")]
    pub every_run: bool,
    #[command(flatten)]
    pub listing: Listing,
}

#[derive(Args)]
pub struct Verify {
    /// An exported file to check instead of the store
    #[arg(conflicts_with = "run")]
    pub file: Option<PathBuf>,
    /// Also check that history still holds the heads in this file from `midrun anchor`
    #[arg(long, value_name = "FILE")]
    pub anchor: Option<PathBuf>,
    #[command(flatten)]
    pub whole: Whole,
}

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Enrol an SSH key
    #[command(
        after_help = "Examples:\n  midrun key add\n  midrun key add ~/.ssh/id_ed25519_sk.pub"
    )]
    Add {
        /// A .pub file [default: a new key, with a passphrase]
        public_key: Option<PathBuf>,
    },
    /// Print the enrolled keys, as an allowed_signers file
    #[command(after_help = "Example:\n  midrun key list > allowed_signers")]
    List,
    /// Remove an enrolled key
    #[command(after_help = "Example:\n  midrun key remove ~/.ssh/id_ed25519_sk.pub")]
    Remove {
        /// Its .pub file, its line from `key list`, or its fingerprint
        key: String,
    },
}

#[derive(Args)]
#[group(skip)]
pub struct Prune {
    /// Every run that ended at least this long ago, such as 30d
    #[arg(long, value_name = "DURATION", required_unless_present = "run", conflicts_with = "run")]
    pub older_than: Option<Millis>,
    /// This run. May be repeated
    #[arg(long, value_name = "ID")]
    pub run: Vec<String>,
    /// Only say what would go
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Mermaid,
    Dot,
}

impl Page {
    pub fn max(self) -> usize {
        if self.all { usize::MAX } else { self.limit }
    }
}

impl Keyed {
    pub fn key(&self) -> Option<IdempotencyKey> {
        self.request_id.as_deref().map(Into::into)
    }
}

impl Settling {
    pub fn settle(self) -> Option<Settle> {
        if self.retry {
            Some(Settle::Retry)
        } else if self.skip {
            Some(Settle::Skip)
        } else {
            None
        }
    }
}

impl From<Keeping> for launch::Restart {
    fn from(Keeping { keep_work, requeue }: Keeping) -> Self {
        Self { keep_work, requeue }
    }
}
