//! The form in which a value is shown or stored.

use std::{
    collections::BTreeMap, ffi::OsString, fs, os::unix::fs::MetadataExt, sync::LazyLock,
    time::UNIX_EPOCH,
};

use sha2::{Digest, Sha256};

use crate::env::{Environment, Fingerprint, Secret, token::is_random};

/// What tells this machine from another that shares its home folders, across reboots.
pub fn machine() -> String {
    let read = |path| Some(fs::read_to_string(path).ok()?.trim().to_owned());
    let names = ["/etc/machine-id", "/proc/sys/kernel/hostname"].into_iter().filter_map(read);
    names.into_iter().find(|name| !name.is_empty()).unwrap_or_default()
}

/// It is stored nowhere, so a copy of the state folder does not hold it. The home folder's birth
/// is for containers, whose machine id is missing or is their image's.
static KEY: LazyLock<String> = LazyLock::new(|| {
    let home = std::env::home_dir().and_then(|home| home.metadata().ok());
    let birth = |home: &fs::Metadata| home.created().ok()?.duration_since(UNIX_EPOCH).ok();
    let born = home.as_ref().and_then(birth).unwrap_or_default().as_nanos();
    format!("{} {} {born} ", machine(), home.map_or(0, |home| home.ino()))
});

/// A random token's is the same on every machine. Any other value could be found by trying a
/// dictionary on a plain hash, so its hash is keyed.
pub fn fingerprint(value: &Secret) -> Fingerprint {
    let text = value.expose().to_string_lossy();
    if is_random(&text) || uuid::Uuid::try_parse(&text).is_ok() {
        return value.fingerprint();
    }
    let mut keyed = OsString::from(&*KEY);
    keyed.push(value.expose());
    Secret::new(keyed).fingerprint()
}

pub fn fingerprints(values: &Environment) -> BTreeMap<String, Fingerprint> {
    let entry = |name: &str| Some((name.to_owned(), fingerprint(values.get(name)?)));
    values.names().filter_map(entry).collect()
}

/// A hash that nobody can test a guess against without the key.
pub(super) fn keyed(bytes: &[u8]) -> u64 {
    let digest = Sha256::new().chain_update(&*KEY).chain_update(bytes).finalize();
    digest.iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}
