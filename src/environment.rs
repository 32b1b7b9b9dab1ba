//! The only place where the library reads the process's environment.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use midrun_core::decide::Evidence;

use crate::{Code, Error, Result};

/// Variables that mark a process as automation even when it has a terminal.
const UNATTENDED: [&str; 4] = ["MIDRUN_CONTROLLER", "CI", "AI_AGENT", "CLAUDECODE"];

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into())
}

/// What the environment says about who is calling. `terminal` is whether a person could be there.
pub fn observe(terminal: bool) -> Evidence {
    Evidence {
        ancestor: None,
        session: variable("MIDRUN_SESSION")
            .or_else(|| variable("PI_SESSION_ID"))
            .map(|name| name.as_str().into()),
        controller: variable("MIDRUN_CONTROLLER"),
        attended: terminal && UNATTENDED.into_iter().all(|name| variable(name).is_none()),
        login: variable("USER").or_else(|| variable("LOGNAME")).unwrap_or_default(),
    }
}

/// The store that the `midrun` command uses unless it is told otherwise: `MIDRUN_DB`, or
/// `midrun/midrun.db` in the user's state folder.
pub fn default_store_path() -> Result<PathBuf> {
    let in_state = || {
        let base = etcetera::choose_base_strategy().ok()?;
        Some(base.state_dir().unwrap_or_else(|| base.data_dir()).join("midrun/midrun.db"))
    };
    let named = std::env::var_os("MIDRUN_DB").filter(|path| !path.is_empty());
    named.map(PathBuf::from).or_else(in_state).ok_or_else(|| {
        Error::new(Code::Usage, "there is no home folder to keep the store in")
            .with_hint("set MIDRUN_DB, or pass --db")
    })
}

pub(crate) fn user_workflows() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("midrun/workflows"))
}

/// The folder that new runs are created in, and that their commands run in.
pub fn current_folder() -> Result<String> {
    name_of(std::env::current_dir().map_err(|error| Error::io("find the current folder", error))?)
}

/// The whole name of a folder that must exist.
#[doc(hidden)]
pub fn existing_folder(path: &Path) -> Result<String> {
    match path.canonicalize() {
        Ok(folder) if folder.is_dir() => name_of(folder),
        _ => Err(Error::new(Code::Usage, format!("there is no folder {}", path.display()))
            .with_hint("check the path")),
    }
}

fn name_of(folder: PathBuf) -> Result<String> {
    folder.into_os_string().into_string().map_err(|folder| {
        Error::new(Code::Usage, format!("the name of the folder {} is not UTF-8", folder.display()))
            .with_hint("rename it")
    })
}
