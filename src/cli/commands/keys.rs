//! `key add`, `key list` and `key remove`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use midrun::{Code, Error, Result, UserConfig};
use midrun_app::{Config, person};
use midrun_core::decide::require_person;
use midrun_core::json::to_canonical;
use midrun_core::keys::{Key, Keyring, fingerprint, has_passphrase, public_key};
use midrun_core::limits;
use serde_json::{Value, json};

use crate::exit::Exit;
use crate::input;
use crate::invocation::Invocation;
use crate::out::note;
use crate::terminal::{self, PersonAtTerminal};
use crate::text::clean;

pub fn list(cli: &Invocation) -> Result<Exit> {
    let keyring = UserConfig::find().keyring()?;
    let keys: Vec<Value> = keyring.keys.iter().map(describe).collect::<Result<_>>()?;
    cli.out.show(&keys, |_| {
        if keyring.is_empty() {
            note("No key is enrolled. `midrun key add` enrols one.\n");
        }
        clean(&keyring.to_allowed_signers()).into()
    })
}

pub fn add(cli: &Invocation, file: Option<&Path>) -> Result<Exit> {
    let name = name_of_person(cli, "enrol a key")?;
    let config = UserConfig::find();
    let before = config.keyring()?;
    let key = match file {
        Some(file) => {
            let key = read_key(name, file)?;
            if before.find(&key.public).is_some() {
                return cli
                    .out
                    .show(&describe(&key)?, |_| "That key is enrolled already.\n".into());
            }
            ask(&before, &format!("Enrol the key {}", fingerprint(&key.public)?))?;
            key
        }
        None => {
            ask(&before, "Make a new key, and enrol it")?;
            read_key(name, &generate(&config)?)?
        }
    };

    let mut after = before.clone();
    after.keys.push(key.clone());
    if before.is_empty() {
        accept_history(cli, &before, &mut after)?;
    }
    config.save_keyring(&after)?;
    let fingerprint = fingerprint(&key.public)?;
    cli.out.show(&describe(&key)?, |_| {
        format!("Enrolled {fingerprint}. What only a person may do must now be signed.\n")
    })
}

pub fn remove(cli: &Invocation, given: &str) -> Result<Exit> {
    name_of_person(cli, "remove a key")?;
    let config = UserConfig::find();
    let before = config.keyring()?;
    let key = find(&before, given)?;
    let fingerprint = fingerprint(&key.public)?;
    ask(&before, &format!("Remove the key {fingerprint}"))?;

    let mut after = before.clone();
    after.keys.retain(|other| other != key);
    accept_history(cli, &before, &mut after)?;
    config.save_keyring(&after)?;
    cli.out.show(&describe(key)?, |_| format!("Removed {fingerprint}. Its files were left.\n"))
}

fn name_of_person(cli: &Invocation, what: &str) -> Result<String> {
    let caller = cli.caller()?;
    require_person(&caller.actor, what).map_err(|error| caller.explain(error))?;
    Ok(caller.actor.name.into())
}

/// Has a change to the keys signed by one that is enrolled or, if there is none, confirmed.
fn ask(keyring: &Keyring, change: &str) -> Result<()> {
    // The random part keeps a signature from being used twice.
    let statement = json!({"keys": change, "nonce": midrun_runtime::entropy()?});
    let description = format!("{change}. Enrolled keys sign what only a person may do.");
    person::ask(
        &PersonAtTerminal,
        &description,
        &to_canonical(&statement),
        &keyring.usable_for(&[])?,
    )?;
    Ok(())
}

/// Lets the runs that were sound under the keys from `before` go on under those from now on.
fn accept_history(cli: &Invocation, before: &Keyring, after: &mut Keyring) -> Result<()> {
    after.since = Some(midrun_runtime::now());
    if let Some(app) = cli.store_if_any()? {
        after.accepted.extend(app.sound_open_runs(before)?);
    }
    Ok(())
}

fn read_key(name: String, file: &Path) -> Result<Key> {
    let public = public_key(&input::file(file, limits::KEY_FILE, Code::Usage)?)
        .map_err(|error| error.at(file.display()))?;
    match fs::read(file.with_extension("")) {
        Err(_) => note(
            "Its private key is not beside it, so it can sign only while an ssh-agent holds it.\n",
        ),
        Ok(private) if has_passphrase(&private) == Some(false) && !public.starts_with("sk-") => {
            note("That key has no passphrase, so any program of yours can sign with it.\n");
        }
        Ok(_) => {}
    }
    let path =
        std::path::absolute(file).map_err(|error| Error::io("find the key's folder", error))?;
    Ok(Key { name, public, path: Some(path) })
}

/// Makes a key in the user's configuration, and returns the path of its public half.
fn generate(config: &UserConfig) -> Result<PathBuf> {
    let private = config.prepare(&format!("keys/{:016x}", midrun_runtime::entropy()?))?;
    let public = private.with_extension("pub");
    let failed = |error| Error::io("run ssh-keygen", error);
    // It asks for the passphrase itself.
    Command::new("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-C", "midrun", "-f"])
        .arg(&private)
        .stdin(terminal::open()?)
        .stdout(std::io::stderr())
        .status()
        .map_err(failed)?;
    let Ok(text) = fs::read(&private) else {
        return Err(Error::new(Code::Io, "ssh-keygen made no key").with_hint("nothing was changed"));
    };
    if has_passphrase(&text) != Some(true) {
        fs::remove_file(&private).and_then(|()| fs::remove_file(&public)).map_err(failed)?;
        return Err(Error::new(Code::Usage, "a key without a passphrase would sign for anyone")
            .with_hint("nothing was changed. Try again, with a passphrase"));
    }
    Ok(public)
}

fn find<'k>(keyring: &'k Keyring, given: &str) -> Result<&'k Key> {
    let path = std::path::absolute(given).ok();
    let in_file = input::file(Path::new(given), limits::KEY_FILE, Code::Usage).unwrap_or_default();
    let is_meant = |key: &&Key| {
        given.contains(&key.public)
            || in_file.trim_start().starts_with(&key.public)
            || key.path == path
            || fingerprint(&key.public).is_ok_and(|fingerprint| fingerprint == given)
    };
    keyring.keys.iter().find(is_meant).ok_or_else(|| {
        Error::new(Code::NotFound, "no such key is enrolled")
            .with_hint("`midrun key list` lists them")
    })
}

fn describe(Key { name, public, path }: &Key) -> Result<Value> {
    Ok(json!({"name": name, "key": public, "fingerprint": fingerprint(public)?, "path": path}))
}
