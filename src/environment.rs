//! The only place where the library reads the process's environment.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use midrun_core::decide::{AGENT_MARKERS, Evidence};
use midrun_core::log::Proof;

use crate::{Code, Error, Result};

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into())
}

/// What this process can see of who is calling. `terminal` is whether a person could be there.
pub fn observe(terminal: bool) -> Evidence {
    Evidence {
        ancestor: None,
        session: variable("MIDRUN_SESSION")
            .or_else(|| variable("PI_SESSION_ID"))
            .map(|name| name.as_str().into()),
        is_marked: midrun_runtime::is_marked(),
        agent: AGENT_MARKERS.into_iter().find(|name| variable(name).is_some()),
        controller: variable("MIDRUN_CONTROLLER"),
        person: (terminal && variable("CI").is_none()).then_some(Proof::Terminal),
        login: login(),
    }
}

/// `USER` could be set to anything. A user without a name, as in some containers, goes by a number.
fn login() -> String {
    match uzers::get_current_username() {
        Some(name) => name.to_string_lossy().into(),
        None => uzers::get_current_uid().to_string(),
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

pub(crate) fn config_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("midrun"))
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
