//! A file in a repository can take a built-in's name, and a model may have put it there.

use midrun::{Actor, ActorType, Catalog, Result, UserConfig};
use midrun_app::Config;
use midrun_core::workflow::Definition;

/// What to tell a person whose `name` has led to an untrusted file in place of the usual workflow.
pub fn shadow_warning(name: &str, found: &Definition, actor: &Actor) -> Result<Option<String>> {
    if actor.kind != ActorType::Human {
        return Ok(None);
    }
    let shadow =
        Catalog::here()?.shadow_of(name).filter(|_| !UserConfig::find().trusts(found.hash()));
    Ok(shadow.map(|file| {
        format!("Here, `{name}` means {file}, which is not trusted and would run with your rights.")
    }))
}

pub fn shadow_advice(name: &str) -> String {
    format!("`built-in:{name}` means the built-in, and `midrun trust {name}` trusts the file")
}
