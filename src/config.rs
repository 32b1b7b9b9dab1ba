//! The user's keys and trusted workflows, in `~/.config/midrun/`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use midrun_app::Config;
use midrun_core::keys::{Keyring, public_key};
use midrun_core::text;
use serde::Serialize;

use crate::{Catalog, Code, Error, Hash, Result, Workflow, environment};

const KEYS: &str = "keys.json";
/// It holds a file for each trusted definition, named by its hash.
const TRUSTED: &str = "trusted";

/// The folder of the user's configuration.
pub struct UserConfig {
    /// A user without a home folder has no keys, and trusts only the built-ins.
    folder: Option<PathBuf>,
}

impl UserConfig {
    /// The configuration of the user who runs this process.
    pub fn find() -> Arc<Self> {
        Arc::new(Self { folder: environment::config_folder() })
    }

    /// The path of something in the folder, whose own folder is created if need be.
    pub fn prepare(&self, name: &str) -> Result<PathBuf> {
        let Some(folder) = &self.folder else {
            return Err(Error::new(Code::Usage, "there is no home folder to keep that in")
                .with_hint("set HOME"));
        };
        let path = folder.join(name);
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent)
            .map_err(|error| Error::io(format_args!("create {}", parent.display()), error))?;
        Ok(path)
    }

    /// Replaces the enrolled keys.
    pub fn save_keyring(&self, keyring: &Keyring) -> Result<()> {
        self.save(KEYS, keyring)
    }

    /// Trusts a workflow as it is now. `record` is for the user to read.
    pub fn trust(&self, workflow: &Workflow, record: &impl Serialize) -> Result<()> {
        self.save(&format!("{TRUSTED}/{}", workflow.hash()), record)
    }

    /// Writes a whole file or none.
    fn save(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let path = self.prepare(name)?;
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
            serde_json::to_writer_pretty(&mut file, content)?;
            writeln!(file)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| Error::io(format_args!("write {}", path.display()), error))
    }
}

impl Config for UserConfig {
    fn keyring(&self) -> Result<Keyring> {
        let Some(folder) = &self.folder else { return Ok(Keyring::default()) };
        let path = folder.join(KEYS);
        match fs::read(&path) {
            Ok(bytes) => parse_keyring(&bytes).map_err(|error| damaged(&path, &error)),
            // A service's account often has a home that is no folder, or is another user's.
            Err(_) if !folder.is_dir() => Ok(Keyring::default()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Keyring::default()),
            Err(error) => Err(Error::io(format_args!("read {}", path.display()), error)),
        }
    }

    fn trusts(&self, definition: Hash) -> bool {
        let record =
            self.folder.as_ref().map(|folder| folder.join(format!("{TRUSTED}/{definition}")));
        if record.is_some_and(|record| record.is_file()) {
            return true;
        }
        // Seen from a repository, one of the user's workflows might include a file that a model wrote.
        let catalog = Catalog::outside_repository();
        let names = catalog.names();
        names
            .iter()
            .any(|name| catalog.load(name).is_ok_and(|workflow| workflow.hash() == definition))
    }
}

fn parse_keyring(bytes: &[u8]) -> Result<Keyring> {
    let mut keyring: Keyring = serde_json::from_str(&text::decode(bytes, Code::Usage)?)
        .map_err(|error| Error::new(Code::Usage, error.to_string()))?;
    for key in &mut keyring.keys {
        key.public = public_key(&key.public)?;
    }
    Ok(keyring)
}

fn damaged(path: &Path, cause: &Error) -> Error {
    Error::new(Code::Usage, format!("the file of keys, {}, is damaged: {cause}", path.display()))
        .with_hint("nothing was changed. Mend it, or delete it and enrol your keys again")
}
