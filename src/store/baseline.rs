//! The fingerprints by which a record knows what its process read at its start.
//!
//! Stored ones must match for ever, so the text that is hashed is spelled out here and never changes.

use std::{
    ffi::OsStr,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use crate::{env::Secret, process::Process};

pub fn of(text: impl AsRef<OsStr>) -> String {
    Secret::new(text).fingerprint().to_string()
}

/// Names a file, or a word of a command, that this process read.
pub fn key(Process { boot, pid, start }: Process, name: &OsStr) -> String {
    of(format!("Process {{ boot: {boot}, pid: {pid}, start: {start} }} {}", name.display()))
}

/// `birth` is the file's inode, and the time at which it was made.
pub fn program(
    real: &Path,
    size: u64,
    birth: Option<(u64, Option<SystemTime>)>,
    start: &[u8],
) -> String {
    let time = |time: SystemTime| {
        let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        format!(
            "Some(SystemTime {{ tv_sec: {}, tv_nsec: {} }})",
            time.as_secs(),
            time.subsec_nanos()
        )
    };
    let birth = birth.map_or("None".into(), |(inode, made)| {
        format!("Some(({inode}, {}))", made.map_or("None".into(), time))
    });
    let path = real.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
    of(format!("\"{path}\" {size} {birth} {}", String::from_utf8_lossy(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_what_the_first_release_with_baselines_stored() {
        let stored: serde_json::Value =
            serde_json::from_str(include_str!("../../fixtures/records/1/baseline.json")).unwrap();
        let (process, path) = (
            serde_json::from_value(stored["process"].clone()).unwrap(),
            Path::new("/opt/é \"a\"/agent"),
        );
        let made = UNIX_EPOCH + std::time::Duration::new(1_767_000_000, 42);
        let births = [None, Some((7, None)), Some((7, Some(made)))];
        assert_eq!(stored["key"], key(process, path.as_os_str()));
        assert_eq!(
            stored["programs"],
            serde_json::json!(births.map(|birth| program(path, 99, birth, b"#!/x\n\xff")))
        );
    }
}
