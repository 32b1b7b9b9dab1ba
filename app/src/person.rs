//! The way to a person, for what they must confirm or sign.

use std::path::Path;

use midrun_core::keys::{self, Key};
use midrun_core::{Code, Error, Result};

/// Each method fails unless the person agrees.
pub trait Person: Send + Sync {
    /// Shows what is about to be done, and asks whether to go on.
    fn confirm(&self, description: &str) -> Result<()>;

    /// Shows it, and has `statement` signed with the key at `path`. Returns the SSH signature.
    fn sign(&self, description: &str, statement: &str, path: &Path) -> Result<String>;
}

/// Has the person sign with one of `keys`, which are tried in order. With no keys, they confirm.
pub fn ask(
    person: &dyn Person,
    description: &str,
    statement: &str,
    keys: &[&Key],
) -> Result<Option<String>> {
    let mut first_failure = None;
    for key in keys {
        match sign_with(person, description, statement, key) {
            Ok(signature) => return Ok(Some(signature)),
            Err(error) => first_failure.get_or_insert(error),
        };
    }
    match first_failure {
        Some(error) => Err(error),
        None => person.confirm(description).map(|()| None),
    }
}

fn sign_with(person: &dyn Person, description: &str, statement: &str, key: &Key) -> Result<String> {
    let path = key.path.clone().unwrap_or_default();
    let signature = person.sign(description, statement, &path)?;
    if keys::verify(statement, &signature)? != key.public {
        let message = format!("{} is no longer the key that was enrolled", path.display());
        return Err(Error::new(Code::NotPermitted, message).with_hint("put that key back"));
    }
    Ok(signature)
}
