//! Starts a program behind a gate, so that it cannot act before it is on record.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use midrun_core::secrets::Secrets;
use midrun_core::text::is_identifier;
use midrun_core::{Error, Result};
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use tempfile::TempPath;

use crate::process::Child;

/// Waits for one line, and then becomes the program. If the owner dies first, nothing runs.
const GATE: &str = r#"read -r midrun_gate && exec "$@""#;
/// The same, with text for `env -S` as its first argument. BusyBox has no `-S`, and goes without.
/// `nice` changes nothing, but keeps `env` from taking a program with `=` in its path for a variable.
const RESTORING_GATE: &str = r#"read -r midrun_gate || exit
midrun_gate=$1; shift
env -S true 2>/dev/null && exec env -S "$midrun_gate" nice -n 0 -- "$@"
exec "$@""#;

/// Changes to the owner's environment. A variable without a value is removed.
pub type Variables = BTreeMap<String, Option<OsString>>;

/// What to run.
pub struct Program {
    pub argv: Vec<String>,
    /// Text for a temporary file, whose path becomes the last argument.
    pub script_file: Option<String>,
    pub variables: Variables,
    /// What is masked in its output.
    pub masked: Arc<Secrets>,
    pub cwd: PathBuf,
    pub stdin: String,
    pub stdout_bytes: usize,
}

/// The program waits until a line is written to its stdin. `tag` marks all its processes.
pub fn spawn(program: &Program, script: Option<&Path>, tag: u64) -> Result<Box<dyn ChildWrapper>> {
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    for (name, value) in &program.variables {
        match value {
            Some(value) => variables.insert(name.into(), value.clone()),
            None => variables.remove(OsStr::new(name)),
        };
    }
    let restoration = carry_odd_names(&mut variables);
    let mut command = CommandWrap::with_new("/bin/sh", |command| {
        match &restoration {
            Some(restoration) => command.args(["-c", RESTORING_GATE, "midrun", restoration]),
            None => command.args(["-c", GATE, "midrun"]),
        };
        command.args(&program.argv).args(script).current_dir(&program.cwd);
        command.env_clear().envs(&variables).env(Child::marker(tag), "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    // Without a controlling terminal, a program that wants a password fails instead of hanging.
    command.wrap(ProcessSession).spawn().map_err(|error| {
        let advice = if error.kind() == io::ErrorKind::ArgumentListTooLong {
            "; pass large values on `stdin`"
        } else {
            ""
        };
        let name = midrun_core::text::clip(program.argv.first().map_or("", String::as_str), 80);
        Error::io(
            format_args!("start `{name}` in {}", program.cwd.display()),
            format!("{error}{advice}"),
        )
        .caused_by(error)
    })
}

pub fn write_script(text: &str) -> Result<TempPath> {
    let write = || {
        let mut file = tempfile::Builder::new().prefix("midrun-script-").tempfile()?;
        file.write_all(text.as_bytes()).map(|()| file.into_temp_path())
    };
    write().map_err(|error| Error::io("write the script to a file", error))
}

/// The gate is a shell, which may drop a variable whose name it cannot spell. This copies each such
/// variable under a plain name, and returns the text with which `env -S` puts them back. Their values
/// stay off the command line, which other users can read.
fn carry_odd_names(variables: &mut BTreeMap<OsString, OsString>) -> Option<String> {
    let odd = variables.iter().filter(|(name, _)| !name.to_str().is_some_and(is_identifier));
    let assignments: Vec<OsString> =
        odd.map(|(name, value)| [name.as_os_str(), value].join(OsStr::new("="))).collect();
    if assignments.is_empty() {
        return None;
    }
    let mut removals = String::new();
    let mut expansions = String::new();
    for (index, assignment) in assignments.into_iter().enumerate() {
        let carrier = format!("MIDRUN_CARRIED_{index}");
        removals += &format!("-u {carrier} ");
        expansions += &format!(" ${{{carrier}}}");
        variables.insert(carrier.into(), assignment);
    }
    Some(format!("{removals}--{expansions}"))
}
