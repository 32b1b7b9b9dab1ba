//! SSH keys, and checking their signatures. Signing is left to `ssh-keygen`.
//!
//! A public key is held as its type and its base64 text, as in a `.pub` file without the comment.

mod allowed_signers;
mod keyring;
mod ssh;

pub use keyring::{Key, Keyring};
pub use ssh::{NAMESPACE, fingerprint, has_passphrase, public_key, verify};
