//! A user who agrees to whatever they are asked, and trusts every workflow.

use std::path::Path;

use midrun_app::{Config, Person};
use midrun_core::keys::{Key, Keyring, NAMESPACE};
use midrun_core::{Hash, Result};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

#[derive(Clone, Copy)]
pub struct User {
    pub has_key: bool,
}

/// Ed25519 signs without randomness, so a seed still reproduces every byte.
fn key() -> PrivateKey {
    Ed25519Keypair::from_seed(&[7; 32]).into()
}

impl Person for User {
    fn confirm(&self, _: &str) -> Result<()> {
        assert!(!self.has_key, "a user who has a key was asked only to confirm");
        Ok(())
    }

    fn sign(&self, _: &str, statement: &str, _: &Path) -> Result<String> {
        let signature = key().sign(NAMESPACE, HashAlg::Sha512, statement.as_bytes()).unwrap();
        Ok(signature.to_pem(LineEnding::LF).unwrap())
    }
}

impl Config for User {
    fn keyring(&self) -> Result<Keyring> {
        let mut keyring = Keyring::default();
        if self.has_key {
            let public = key().public_key().to_openssh().unwrap();
            keyring.keys.push(Key { name: "user".into(), public, path: None });
        }
        Ok(keyring)
    }

    fn trusts(&self, _: Hash) -> bool {
        true
    }
}
