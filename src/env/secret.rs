use std::{ffi::OsStr, fmt, os::unix::ffi::OsStrExt, sync::Arc};

use sha2::{Digest, Sha256};

/// The value of a variable.
///
/// It has no `Display` and no `Serialize`, and its `Debug` is its fingerprint, so showing one by
/// accident does not compile:
///
/// ```compile_fail,E0277
/// println!("{}", loop_tmux::env::Secret::new("made-up"));
/// ```
///
/// ```compile_fail,E0277
/// serde_json::to_string(&loop_tmux::env::Secret::new("made-up"));
/// ```
///
/// ```compile_fail,E0277
/// serde_json::to_string(&loop_tmux::env::Environment::default());
/// ```
///
/// Its fingerprint can be both printed and serialised:
///
/// ```
/// let fingerprint = loop_tmux::env::Secret::new("made-up").fingerprint();
/// assert_eq!(serde_json::to_string(&fingerprint).unwrap(), format!("\"{fingerprint}\""));
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret(Arc<OsStr>);

impl Secret {
    /// Wraps a value.
    pub fn new(value: impl AsRef<OsStr>) -> Self {
        Self(value.as_ref().into())
    }

    /// The value itself. Every call is a place where it could leak.
    pub fn expose(&self) -> &OsStr {
        &self.0
    }

    /// The only form in which a value is shown.
    pub fn fingerprint(&self) -> Fingerprint {
        let digest = Sha256::digest(self.0.as_bytes());
        Fingerprint(u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
    }

    /// Whether this is a secret manager's reference or ciphertext, rather than the secret.
    pub fn is_unresolved(&self) -> bool {
        ["op://", "ENC[", "encrypted:"]
            .iter()
            .any(|prefix| self.0.as_bytes().starts_with(prefix.as_bytes()))
    }

    /// Whether `text` holds this value. One under 12 bytes never counts: it turns up by chance.
    pub fn appears_in(&self, text: impl AsRef<OsStr>) -> bool {
        let (value, text) = (self.0.as_bytes(), text.as_ref().as_bytes());
        (12..=text.len()).contains(&value.len()) && memchr::memmem::find(text, value).is_some()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.fingerprint(), f)
    }
}

/// The first 8 hex digits of a value's SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u32);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

impl serde::Serialize for Fingerprint {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
