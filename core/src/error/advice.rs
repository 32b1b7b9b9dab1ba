//! What to do about an error.

/// The next step after an error. Where that is one of midrun's own operations, it has a variant, so
/// that the command line can name its command. [`Self::wording`] suits every other reader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Advice {
    /// Advice that reads the same everywhere.
    Text(String),
    SeeStatus,
    SeeUsage,
    SeeRuns,
    SeeFollowUps,
    SeeSettings,
    SeeChanges,
    SeeLog,
    SeeSteps,
    SeeDamage,
    CheckWorkflow,
    NameRun,
    NameScope {
        open: String,
    },
    RepeatChange,
    Resume,
    ResumeOrCancel,
    CancelTurn,
    SkipMessage,
    RemoveFollowUp,
    Restart,
    RestartFromStart,
    UseRestart {
        run: String,
    },
    GiveAgentCommand,
    TrustWorkflow,
    RestoreOrCancel,
    RestoreOrChooseStore,
    Rebuild,
    ChooseStore,
    CheckStorePath,
    ReopenStore,
    RetryOrVerify,
    PruneAgain,
    NameBackup,
    NameAnchor,
    NameExport,
}

impl Advice {
    /// The advice in words that name no command or flag.
    pub fn wording(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::SeeStatus => "the run's status shows where it stands".into(),
            Self::SeeUsage => "check the arguments".into(),
            Self::SeeRuns => "check the ID against the list of runs".into(),
            Self::SeeFollowUps => "the run's status lists them".into(),
            Self::SeeSettings => "read the current settings first".into(),
            Self::SeeChanges => "the list of the run's changes has their numbers".into(),
            Self::SeeLog => "the run's log has their numbers".into(),
            Self::SeeSteps => {
                "it may have been answered already, timed out or been withdrawn".into()
            }
            Self::SeeDamage => "verifying the run names the damage".into(),
            Self::CheckWorkflow => "correct the workflow".into(),
            Self::NameRun => "name the run by its ID".into(),
            Self::NameScope { open } => format!("name one of the open scopes: {open}"),
            Self::RepeatChange => "read the settings again, then repeat the change".into(),
            Self::Resume => "resuming the run moves it on".into(),
            Self::ResumeOrCancel => "resume it or cancel it".into(),
            Self::CancelTurn => "once its turn has begun, cancelling the run stops it".into(),
            Self::SkipMessage => "a person can resume the run and skip it".into(),
            Self::RemoveFollowUp => "a follow-up can still be removed before it is sent".into(),
            Self::Restart => "restarting it makes a new run".into(),
            Self::RestartFromStart => "restart it without continuing".into(),
            Self::UseRestart { run } => format!("go on with {run}, or end and restart it"),
            Self::GiveAgentCommand => "give the command that starts an agent".into(),
            Self::TrustWorkflow => "a person can start it, or trust it with `midrun trust`".into(),
            Self::RestoreOrCancel => {
                "nothing was repaired. Restore a backup, or cancel the damaged run".into()
            }
            Self::RestoreOrChooseStore => {
                "restore a backup in its place, or use another store".into()
            }
            Self::Rebuild => {
                "if the log itself verifies, rebuilding the store makes the tables again".into()
            }
            Self::ChooseStore => "it was left untouched. Name another file as the store".into(),
            Self::CheckStorePath => {
                "check the path and its permissions, or use another store".into()
            }
            Self::ReopenStore => "open the store again, and see what is there now".into(),
            Self::RetryOrVerify => {
                "nothing was saved. Try again, and verify the store if it persists".into()
            }
            Self::PruneAgain => "once that is mended, pruning again clears it".into(),
            Self::NameBackup => "name a backup of a store".into(),
            Self::NameAnchor => "give an anchor as midrun wrote it".into(),
            Self::NameExport => "name an exported file".into(),
        }
    }
}

impl From<&str> for Advice {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Advice {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}
