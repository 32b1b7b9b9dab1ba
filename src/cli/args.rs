//! The command line's grammar. Its comments are the help and the command reference.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use midrun_core::time::Millis;

const EXAMPLES: &str = "\
Examples:
  midrun run autoimplement \"Add a --quiet flag\" \\
      --agent 'claude -p --permission-mode acceptEdits --allowedTools Bash'
  midrun set /merge=forbid                 # from another terminal, while it runs
  midrun queue-follow-up \"Release it.\"
  midrun status

Exit codes: 0 done; 1 refused, or the run did not complete; 2 bad usage or an invalid workflow;
3 the run is saved and can go on later; 4 verification failed, or the store cannot be opened.";

/// Durable workflows for coding agents that can be steered while they run
#[derive(Parser)]
#[command(name = "midrun", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The store [default: MIDRUN_DB, else midrun/midrun.db in your state folder]
    #[arg(long, global = true, value_name = "PATH")]
    pub db: Option<PathBuf>,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Show prompts, whole values, session IDs and source details
    #[arg(long, global = true)]
    pub full: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Create a run and execute it
    #[command(
        after_help = "Example:\n  midrun run ship.yaml \"Fix the login bug\" --agent 'opencode run' --set /merge=forbid"
    )]
    Run {
        #[command(flatten)]
        create: Create,
        #[command(flatten)]
        waiting: Waiting,
    },
    /// Save a run without executing it
    #[command(after_help = "Example:\n  midrun create ship.yaml --input @task.json")]
    Create(Create),
    /// Verify a run, lift its pause, and execute it unless another process is
    #[command(after_help = "Examples:\n  midrun resume\n  midrun resume --run 3f9a --retry")]
    Resume(Resume),
    /// Let the current step finish, then hold the run
    #[command(after_help = "Example:\n  midrun pause --run 3f9a")]
    Pause(Write),
    /// End a run, stop its step and cancel its follow-ups. After the end, stop the agent's turn
    #[command(after_help = "Example:\n  midrun cancel --run 3f9a")]
    Cancel(Write),
    /// Save a new run with a finished one's input, workflow and final settings
    #[command(after_help = "Example:\n  midrun restart --continue --resume")]
    Restart(Restart),

    /// Apply a JSON Patch to a run's settings
    #[command(
        after_help = "Example:\n  midrun change-settings '[{\"op\":\"replace\",\"path\":\"/merge\",\"value\":\"forbid\"}]'"
    )]
    ChangeSettings {
        /// The patch: JSON, @FILE, or - for stdin
        #[arg(required_unless_present = "lines", conflicts_with = "lines")]
        patch: Option<String>,
        /// Read a patch per line from stdin, and print a JSON receipt or error per line
        #[arg(long)]
        lines: bool,
        #[command(flatten)]
        change: Change,
    },
    /// Set values in a run's settings, as one change
    #[command(
        after_help = "Example:\n  midrun set /merge=forbid /variables/retries:=3 '/instructions/-=Keep it short'"
    )]
    Set {
        /// /PATH=text sets a string, /PATH:=JSON sets any value, and /LIST/-=text appends
        #[arg(required = true, value_name = "ASSIGNMENT")]
        assignments: Vec<String>,
        #[command(flatten)]
        change: Change,
    },
    /// Remove values from a run's settings, as one change
    #[command(after_help = "Example:\n  midrun unset /instructions/0")]
    Unset {
        /// JSON Pointers, removed in order
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<String>,
        #[command(flatten)]
        change: Change,
    },
    /// Save a prompt to be sent once the run has completed
    #[command(after_help = "Example:\n  midrun queue-follow-up \"Publish the release.\"")]
    QueueFollowUp {
        /// The prompt, or - for stdin
        prompt: String,
        #[command(flatten)]
        write: Write,
    },
    /// Remove a follow-up that has not been sent
    #[command(after_help = "Example:\n  midrun remove-follow-up 2")]
    RemoveFollowUp {
        /// Its ID, a unique prefix of that, or its order number
        id: String,
        #[command(flatten)]
        write: Write,
    },
    /// Finish an agent step
    #[command(
        after_help = "Example:\n  midrun submit \"$MIDRUN_REQUEST\" '{\"summary\":\"Done.\"}'"
    )]
    Submit {
        /// The step's request ID
        request: String,
        /// JSON, @FILE, or - for stdin
        #[arg(allow_negative_numbers = true)]
        output: String,
        #[command(flatten)]
        write: Write,
    },
    /// Answer a checkpoint. With no arguments, show its question and ask
    #[command(
        after_help = "Examples:\n  midrun answer\n  midrun answer req-3f9a0c12-7 yes --note \"Checked by hand.\""
    )]
    Answer {
        /// The checkpoint's request ID
        request: Option<String>,
        /// A case name, text, JSON, @FILE, or - for stdin
        #[arg(allow_negative_numbers = true)]
        answer: Option<String>,
        /// A remark to record with the answer
        #[arg(long)]
        note: Option<String>,
        #[command(flatten)]
        write: Write,
    },
    /// Report a running step's progress. The latest value for each key is shown
    #[command(
        after_help = "Example:\n  midrun update \"$MIDRUN_REQUEST\" tests '{\"done\":40,\"of\":90}'"
    )]
    Update {
        /// The step's request ID
        request: String,
        /// What the progress is about
        key: String,
        /// JSON, @FILE, or - for stdin
        #[arg(allow_negative_numbers = true)]
        data: String,
        #[command(flatten)]
        write: Write,
    },

    /// List the workflows that can be started by name
    #[command(after_help = "Example:\n  midrun list")]
    List,
    /// Report every problem in a workflow
    #[command(after_help = "Example:\n  midrun check ship.yaml")]
    Check {
        /// A path or a name
        workflow: String,
    },
    /// Draw a workflow, or the one that a run recorded
    #[command(after_help = "Example:\n  midrun graph autoimplement --format mermaid")]
    Graph {
        /// A path or a name
        #[arg(conflicts_with = "run")]
        workflow: Option<String>,
        /// What to draw it as
        #[arg(long, value_enum, default_value_t = Format::Text)]
        format: Format,
        #[command(flatten)]
        target: Target,
    },
    /// List runs, newest first
    #[command(after_help = "Example:\n  midrun runs --limit 5")]
    Runs(Page),
    /// Show where a run stands
    #[command(after_help = "Examples:\n  midrun status\n  midrun status --run 3f9a --at 12")]
    Status {
        /// As it was just after this event
        #[arg(long, value_name = "EVENT")]
        at: Option<u64>,
        #[command(flatten)]
        target: Target,
    },
    /// List a run's steps, and the settings that each saw
    #[command(after_help = "Example:\n  midrun steps --all")]
    Steps(Listing),
    /// Follow runs and scrub through their history, in the terminal
    #[cfg(feature = "viewer")]
    #[command(after_help = "Examples:\n  midrun watch\n  midrun watch --print 100x30 --at 12")]
    Watch {
        /// Print one screen of this size, and exit
        #[arg(long, value_name = "COLUMNSxROWS", value_parser = crate::watch::size)]
        print: Option<(u16, u16)>,
        /// Begin just after this event
        #[arg(long, value_name = "EVENT")]
        at: Option<u64>,
        #[command(flatten)]
        target: Target,
    },

    /// Show a run's settings
    #[command(after_help = "Example:\n  midrun settings --at 0")]
    Settings {
        /// As they were at this change number
        #[arg(long, value_name = "N")]
        at: Option<u64>,
        #[command(flatten)]
        scoped: Scoped,
    },
    /// List the changes to a run's settings
    #[command(after_help = "Example:\n  midrun changes --refused")]
    Changes {
        /// Only this scope's: an ID, a mount path or `root`
        #[arg(long)]
        scope: Option<String>,
        /// List the refused attempts instead
        #[arg(long)]
        refused: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Compare the settings at two change numbers
    #[command(after_help = "Example:\n  midrun diff 0 3")]
    Diff {
        /// The change number to compare from
        a: u64,
        /// The change number to compare to
        b: u64,
        #[command(flatten)]
        scoped: Scoped,
    },
    /// Show who last set each value, and which step first saw it
    #[command(after_help = "Example:\n  midrun blame /merge")]
    Blame {
        /// Only this JSON Pointer and what is below it
        path: Option<String>,
        #[command(flatten)]
        scoped: Scoped,
        #[command(flatten)]
        page: Page,
    },
    /// List a run's events
    #[command(
        after_help = "Examples:\n  midrun log --follow\n  midrun log --type settings-changed --actor human"
    )]
    Log(Log),
    /// Print a stored value that a message or status has shortened
    #[command(after_help = "Example:\n  midrun value \"$HASH\" > output.txt")]
    Value {
        /// Its 64 hex digits
        hash: String,
    },

    /// Check every hash, value and projection
    #[command(
        after_help = "Examples:\n  midrun verify\n  midrun verify export.jsonl --anchor anchor.json"
    )]
    Verify(Inquire),
    /// Verify, and judge history again by the recorded workflows
    #[command(after_help = "Example:\n  midrun audit --run 3f9a")]
    Audit(Inquire),
    /// Write the store, or a run, as JSON Lines on stdout
    #[command(after_help = "Example:\n  midrun export --run 3f9a > run.jsonl")]
    Export(Whole),
    /// Print the head of each stream, to keep somewhere else
    #[command(after_help = "Example:\n  midrun anchor > anchor.json")]
    Anchor(Whole),

    /// Make the projection tables again from a verified log
    #[command(after_help = "Example:\n  midrun rebuild")]
    Rebuild,
    /// Copy the store to a new file, even while it is in use
    #[command(after_help = "Example:\n  midrun backup midrun-backup.db")]
    Backup {
        /// A file that does not exist yet
        dest: PathBuf,
    },
    /// Put a backup in place of the store, and keep the old one beside it
    #[command(after_help = "Example:\n  midrun restore midrun-backup.db")]
    Restore {
        /// A file from `midrun backup`
        backup: PathBuf,
    },
    /// Delete finished runs, and shrink the store
    #[command(after_help = "Example:\n  midrun prune --older-than 30d --dry-run")]
    Prune(Prune),
    /// Connect a live agent through JSON lines on stdin and stdout
    #[command(
        after_help = "Example:\n  echo '{\"type\":\"hello\",\"protocol\":1,\"session\":\"demo\"}' | midrun host"
    )]
    Host,
    /// Print the JSON Schema of a workflow file, for editors
    #[command(after_help = "Example:\n  midrun schema > .midrun/workflow.schema.json")]
    Schema,
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  midrun completions fish > ~/.config/fish/completions/midrun.fish"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the command reference
    #[command(hide = true)]
    Reference,
    /// End what a dead owner left running
    #[command(hide = true)]
    Reap { children: String },
}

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
    /// Run an uncertain step again, or send a doubted message again
    #[arg(long, conflicts_with = "skip")]
    pub retry: bool,
    /// Go on without an uncertain step or a doubted message
    #[arg(long)]
    pub skip: bool,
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
    /// It follows a start that was only a repeat, and so must not lift a pause made since.
    #[arg(skip)]
    pub repeated: bool,
}

#[derive(Args)]
pub struct Restart {
    /// Keep finished work, and begin at the step that failed
    #[arg(long = "continue")]
    pub keep_work: bool,
    /// Queue its cancelled follow-ups again
    #[arg(long)]
    pub requeue: bool,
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
pub struct Inquire {
    /// An exported file to check instead of the store
    #[arg(conflicts_with = "run")]
    pub file: Option<PathBuf>,
    /// Also check that history still holds the heads in this file from `midrun anchor`
    #[arg(long, value_name = "FILE")]
    pub anchor: Option<PathBuf>,
    #[command(flatten)]
    pub whole: Whole,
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
        if self.all { usize::MAX - 1 } else { self.limit.min(usize::MAX - 1) }
    }
}

impl Keyed {
    pub fn key(&self) -> Option<midrun_core::id::RequestKey> {
        self.request_id.as_deref().map(Into::into)
    }
}
