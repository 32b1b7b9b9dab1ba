//! SSH's formats for keys and signatures.

use ssh_key::{Algorithm, HashAlg, PrivateKey, PublicKey, SshSig};

use crate::{Code, Error, Result};

/// What `ssh-keygen -Y sign -n` is given, so that a signature for another purpose is no use here.
pub const NAMESPACE: &str = "midrun";

/// Reads the text of a `.pub` file.
pub fn public_key(text: &str) -> Result<String> {
    let key = PublicKey::from_openssh(text.trim()).map_err(|error| {
        Error::new(Code::Usage, format!("it is not an SSH public key: {error}"))
            .with_hint("name a file that ends in .pub")
    })?;
    without_comment(&key)
}

pub(super) fn without_comment(key: &PublicKey) -> Result<String> {
    if matches!(key.algorithm(), Algorithm::Dsa | Algorithm::Other(_)) {
        let message = format!("midrun cannot check signatures by {} keys", key.algorithm());
        return Err(Error::new(Code::Usage, message).with_hint("use an Ed25519, ECDSA or RSA key"));
    }
    let bare = PublicKey::from(key.key_data().clone());
    bare.to_openssh().map_err(|error| Error::new(Code::Usage, error.to_string()))
}

/// As `ssh-keygen -l` shows it.
pub fn fingerprint(public_key: &str) -> Result<String> {
    let key = PublicKey::from_openssh(public_key)
        .map_err(|error| Error::new(Code::Usage, format!("a key cannot be read: {error}")))?;
    Ok(key.fingerprint(HashAlg::Sha256).to_string())
}

/// Whether the text of a private key file is encrypted, if it can be read at all.
pub fn has_passphrase(private_key: &[u8]) -> Option<bool> {
    Some(PrivateKey::from_openssh(private_key).ok()?.is_encrypted())
}

/// Checks a signature of `text`, and returns the public key that made it.
pub fn verify(text: &str, armored: &str) -> Result<String> {
    let refused = |why: String| Error::new(Code::NotPermitted, format!("the signature {why}"));
    let signature =
        SshSig::from_pem(armored).map_err(|error| refused(format!("cannot be read: {error}")))?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(NAMESPACE, text.as_bytes(), &signature)
        .map_err(|_| refused("is not of this statement".into()))?;
    if lacks_touch(&signature) {
        return Err(refused("was made by a hardware key that nobody touched".into()));
    }
    without_comment(&key)
}

/// A hardware key's signature ends in a byte of flags and a counter of four. Bit 0 says that someone
/// was present, and verifying does not look at it.
fn lacks_touch(signature: &SshSig) -> bool {
    let is_hardware =
        matches!(signature.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256);
    let flags = signature.signature_bytes().iter().nth_back(4);
    is_hardware && flags.is_none_or(|flags| flags & 1 == 0)
}
