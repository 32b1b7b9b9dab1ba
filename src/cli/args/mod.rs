//! The command line's grammar. Its comments are the help and the command reference.

mod options;

use std::path::PathBuf;

use clap::error::ContextKind;
use clap::{Args, Parser, Subcommand};
use midrun::{Code, Error};

pub use options::*;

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
        #[arg(long, value_name = "COLUMNSxROWS", value_parser = screen_size)]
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
    Verify(Verify),
    /// Verify, and judge history again by the recorded workflows
    #[command(
        after_help = "Examples:\n  midrun audit --run 3f9a\n  midrun audit export.jsonl --signers allowed_signers"
    )]
    Audit {
        #[command(flatten)]
        verify: Verify,
        /// Fail on whatever only a person may do, unless a key in this file signed it, and list what they signed
        #[arg(long, value_name = "FILE")]
        signers: Option<PathBuf>,
    },
    /// Write the store, or a run, as JSON Lines on stdout
    #[command(after_help = "Example:\n  midrun export --run 3f9a > run.jsonl")]
    Export(Whole),
    /// Print the head of each stream, to keep somewhere else
    #[command(after_help = "Example:\n  midrun anchor > anchor.json")]
    Anchor(Whole),

    /// Let a model start a workflow as it is now, with its includes
    #[command(after_help = "Example:\n  midrun trust ship.yaml")]
    Trust {
        /// A path or a name
        workflow: String,
    },
    /// Manage the SSH keys that sign what only a person may do
    #[command(subcommand, after_help = "Example:\n  midrun key list")]
    Key(KeyCommand),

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
    /// Erase a secret, which is read from stdin, from every finished run
    #[command(after_help = "Example:\n  midrun redact --dry-run < leaked-token.txt")]
    Redact {
        /// Only say where it is
        #[arg(long)]
        dry_run: bool,
    },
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
    /// Print the description and the schema of the model's tool
    #[command(hide = true)]
    ToolDefinition,
    /// End what a dead owner left running
    #[command(hide = true)]
    Reap { children: String },
}

/// A mistake in the arguments, without the usage that clap adds to it.
pub fn usage_error(error: &clap::Error) -> Error {
    let text = error.render().to_string();
    let cause = text.split("\n\n").next().unwrap_or_default();
    Error::new(Code::Usage, cause.trim_start_matches("error: "))
}

/// clap would quote an argument to `redact`, which is most likely the secret.
pub fn misplaced_secret(error: &clap::Error) -> Option<Error> {
    let is_for_redact = error.get(ContextKind::Usage)?.to_string().contains("midrun redact");
    let is_option = error.get(ContextKind::InvalidArg)?.to_string().starts_with("--");
    (is_for_redact && !is_option).then(|| {
        Error::new(Code::Usage, "the text to erase goes on stdin, and not in an argument")
            .with_hint(
                "run `midrun redact` alone and paste it, and take it out of your shell's history",
            )
    })
}

#[cfg(feature = "viewer")]
fn screen_size(text: &str) -> Result<(u16, u16), &'static str> {
    let length = |digits: &str| digits.parse().ok().filter(|&length| length <= 1000);
    let size = text.split_once('x').and_then(|(columns, rows)| length(columns).zip(length(rows)));
    size.ok_or("write a size such as 100x30")
}
