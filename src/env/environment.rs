use std::{collections::BTreeMap, ffi::OsStr, os::unix::ffi::OsStrExt, sync::Arc};

use super::{Fingerprint, Secret};

/// Variables, in order of name. A clone shares the names and values.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Environment(BTreeMap<Arc<OsStr>, Secret>);

impl Environment {
    /// Reads `NAME=value` entries that each end in NUL, as in `/proc/PID/environ`. Of two with one
    /// name the first counts, as it does for `getenv`.
    pub fn from_block(block: &[u8]) -> Self {
        let entries = block.rsplit(|&byte| byte == 0).filter_map(|entry| {
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            (!name.is_empty()).then(|| (OsStr::from_bytes(name), OsStr::from_bytes(&value[1..])))
        });
        entries.collect()
    }

    /// The inverse of [`Self::from_block`]. It holds every value in the clear.
    pub fn expose_block(&self) -> Vec<u8> {
        let mut block = Vec::new();
        for (name, value) in self.expose() {
            for piece in [name.as_bytes(), b"=", value.as_bytes(), b"\0"] {
                block.extend_from_slice(piece);
            }
        }
        block
    }

    /// Names and values in the clear, for handing to a process.
    pub fn expose(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.iter().map(|(name, value)| (name, value.expose()))
    }

    /// The value of a name.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&Secret> {
        self.0.get(name.as_ref())
    }

    /// Sets a name, and gives the value that it had.
    pub fn set(&mut self, name: impl AsRef<OsStr>, value: Secret) -> Option<Secret> {
        self.0.insert(name.as_ref().into(), value)
    }

    /// Removes a name, if it is there.
    pub fn remove(&mut self, name: impl AsRef<OsStr>) {
        self.0.remove(name.as_ref());
    }

    /// The variables whose names pass `test`.
    pub fn only(&self, test: impl Fn(&str) -> bool) -> Self {
        let mut chosen = self.clone();
        chosen.0.retain(|name, _| test(&name.to_string_lossy()));
        chosen
    }

    /// Sets every variable of `other`.
    pub fn overlay(&mut self, other: &Self) {
        self.0.extend(other.0.iter().map(|(name, value)| (Arc::clone(name), value.clone())));
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &Secret)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    /// The names that are text, as every declared name is.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.to_str())
    }

    /// Whether there is no variable.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fingerprint of each of [`Self::names`].
    pub fn fingerprints(&self) -> BTreeMap<String, Fingerprint> {
        self.iter()
            .filter_map(|(name, value)| Some((name.to_str()?.to_owned(), value.fingerprint())))
            .collect()
    }

    /// The names here that `held` lacks, or has another value for.
    pub fn differing<'a>(&'a self, held: &'a Self) -> impl Iterator<Item = &'a str> {
        self.iter()
            .filter(|(name, value)| held.get(name) != Some(value))
            .filter_map(|(name, _)| name.to_str())
    }
}

impl<N: AsRef<OsStr>, V: AsRef<OsStr>> FromIterator<(N, V)> for Environment {
    /// Of two entries with one name, the last counts.
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        let mut all = Self::default();
        for (name, value) in entries {
            all.set(name, Secret::new(value));
        }
        all
    }
}
