use std::ffi::OsStr;

/// A word as a shell would need it.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    shlex::try_quote(&word.as_ref().to_string_lossy()).unwrap_or_default().into()
}
