//! A hardware key's signature counts only if someone touched the key. There is no such key here, so its
//! signatures are put together as OpenSSH's PROTOCOL.u2f describes.

use midrun_core::keys::{NAMESPACE, verify};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{KeyData, SkEd25519};
use ssh_key::{Algorithm, HashAlg, LineEnding, PrivateKey, Signature, SigningKey, SshSig};

fn sign(text: &str, flags: u8) -> String {
    let pair = Ed25519Keypair::from_seed(&[1; 32]);
    let sha256 = |bytes: &[u8]| HashAlg::Sha256.digest(bytes);
    let message = SshSig::signed_data(NAMESPACE, HashAlg::Sha512, text.as_bytes()).unwrap();
    let flags_and_counter = vec![flags, 0, 0, 0, 1];
    let signed = [sha256(b"ssh:"), flags_and_counter.clone(), sha256(&message)].concat();

    let plain = raw_signature(&PrivateKey::from(pair.clone()), &signed);
    let signature =
        Signature::new(Algorithm::SkEd25519, [plain, flags_and_counter].concat()).unwrap();
    let key = KeyData::SkEd25519(SkEd25519::new(pair.public, "ssh:"));
    SshSig::new(key, NAMESPACE, HashAlg::Sha512, signature).unwrap().to_pem(LineEnding::LF).unwrap()
}

fn raw_signature(key: &impl SigningKey, bytes: &[u8]) -> Vec<u8> {
    key.sign(bytes).as_bytes().to_vec()
}

#[test]
fn a_touched_key_signs() {
    assert!(verify("text", &sign("text", 1)).unwrap().starts_with("sk-ssh-ed25519@openssh.com "));
}

#[test]
fn an_untouched_key_does_not_even_with_a_pin() {
    for flags in [0, 4] {
        assert!(
            verify("text", &sign("text", flags)).unwrap_err().message().contains("nobody touched")
        );
    }
}
