//! The `allowed_signers` format of `ssh-keygen`: names, options and a public key on each line.

use ssh_key::authorized_keys::Entry;

use crate::keys::ssh::without_comment;
use crate::keys::{Key, Keyring, NAMESPACE};
use crate::{Code, Error, Result};

impl Keyring {
    pub fn to_allowed_signers(&self) -> String {
        let line = |Key { name, public, .. }: &Key| {
            let name = if name.contains(' ') { format!("\"{name}\"") } else { name.clone() };
            format!("{name} namespaces=\"{NAMESPACE}\" {public}\n")
        };
        self.keys.iter().map(line).collect()
    }

    /// Keys that are only for other namespaces are left out.
    pub fn from_allowed_signers(text: &str) -> Result<Self> {
        let mut keyring = Self::default();
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                let key =
                    read_line(line).map_err(|error| error.at(format_args!("line {number}")))?;
                keyring.keys.extend(key);
            }
        }
        if keyring.is_empty() {
            return Err(malformed("it lists no key for midrun"));
        }
        Ok(keyring)
    }
}

fn read_line(line: &str) -> Result<Option<Key>> {
    let split = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => line.split_once(char::is_whitespace),
    };
    let (name, rest) = split.ok_or_else(|| malformed("it has no key"))?;
    // The parser takes only single spaces, and counts them to find the options. So there must be a comment.
    let words: Vec<&str> = rest.split_whitespace().chain(["comment"]).collect();
    let entry: Entry = words
        .join(" ")
        .parse()
        .map_err(|_| malformed("it is not a name followed by an SSH public key"))?;
    for option in entry.config_opts().iter() {
        match option.split_once('=') {
            Some((option, listed)) if option.eq_ignore_ascii_case("namespaces") => {
                let mut namespaces = listed.trim_matches('"').split(',');
                if !namespaces.any(|namespace| namespace == NAMESPACE || namespace == "*") {
                    return Ok(None);
                }
            }
            _ => return Err(malformed(&format!("midrun cannot honour the option `{option}`"))),
        }
    }
    Ok(Some(Key { name: name.into(), public: without_comment(entry.public_key())?, path: None }))
}

fn malformed(why: &str) -> Error {
    Error::new(Code::Usage, why).with_hint("`midrun key list` writes such a file")
}
