//! The ids of the messages that a session was sent, one JSON string a line.

use std::{
    fs::File,
    io::{
        BufRead, BufReader, Write, {self},
    },
    os::unix::fs::FileExt,
    path::Path,
    time::{Duration, SystemTime},
};

use super::{files::append_private, locks::try_lock};

/// How long an agent may take to show that a message has set it to work.
const UPTAKE: Duration = Duration::from_secs(2);

/// Holding it keeps other senders, and a roll's stop, away from that session.
pub struct Ledger {
    file: File,
    length: u64,
}

fn line(id: &str) -> String {
    serde_json::Value::from(id).to_string()
}

impl Ledger {
    /// `None` while another sender holds it.
    pub(super) fn try_open(path: &Path) -> io::Result<Option<Self>> {
        let (is_new, file) = (!path.exists(), append_private(path)?);
        if is_new {
            // Its time says when a message last arrived, and none has.
            file.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(if try_lock(&file)? {
            Some(Self { length: file.metadata()?.len(), file })
        } else {
            None
        })
    }

    /// Whether a message is on its way, or has only just arrived.
    pub(super) fn is_active(path: &Path) -> bool {
        let Ok(file) = File::open(path) else { return false };
        let age = file
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        try_lock(&file).is_ok_and(|is_free| !is_free) || age.is_some_and(|age| age < UPTAKE)
    }

    pub fn contains(&self, id: &str) -> io::Result<bool> {
        let line = line(id);
        for known in BufReader::new(&self.file).split(b'\n') {
            if known? == line.as_bytes() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Called before the paste, so that a sender that is killed after it cannot lead to a second.
    pub fn enter(&mut self, id: Option<&str>) -> io::Result<()> {
        let Some(id) = id else { return self.file.set_modified(SystemTime::now()) };
        let mut last = [b'\n'];
        self.file.read_at(&mut last, self.length.saturating_sub(1))?;
        let mend = if last == [b'\n'] { "" } else { "\n" };
        self.file.write_all(format!("{mend}{}\n", line(id)).as_bytes())
    }

    /// Takes back what [`Self::enter`] wrote, for a message that surely did not arrive.
    pub fn withdraw(&mut self) -> io::Result<()> {
        self.file.set_len(self.length)
    }
}
