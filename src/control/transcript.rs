//! The format of a recording: JSON lines, from a versioned header to an end mark.
//!
//! ```text
//! {"format":"loop-recording","version":1}
//! {"ms":3,"sent":"kill-session -t \"\\0441\""}
//! {"ms":4,"received":"%begin 1 2 1\n%end 1 2 1\n"}
//! {"ms":5,"end":true}
//! ```
//!
//! Each character of `received` stands for one byte, as in Latin-1.

use std::io::{BufRead, Read};

use serde::{Deserialize, Serialize};

pub(super) const FORMAT: &str = "loop-recording";
pub(super) const VERSION: u32 = 1;
/// Room for the largest block with every byte escaped.
const MAX_LINE: u64 = 6 * super::MAX_BLOCK as u64;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub format: String,
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    pub ms: u64,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Content {
    Sent(String),
    Received(String),
    End(bool),
}

/// What crossed the connection.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// One line to tmux, with `<private>` in place of what was left out.
    Sent(String),
    /// Bytes from tmux, which need not end with a line.
    Received(Vec<u8>),
}

/// One line of a recording.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The line's number in the file, from 1.
    pub line: usize,
    /// Milliseconds since the recording began.
    pub ms: u64,
    /// What it holds.
    pub message: Message,
}

/// Where and why a recording cannot be read on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
#[non_exhaustive]
pub struct Damage {
    /// The line's number in the file, from 1.
    pub line: usize,
    /// What is wrong with it. It never quotes the file.
    pub reason: String,
}

/// Reads a recording entry by entry, and stops after the first [`Damage`].
#[derive(Debug)]
pub struct Transcript<R> {
    reader: R,
    line: usize,
    finished: bool,
}

impl<R: BufRead> Transcript<R> {
    /// Reads from the start of a recording.
    pub fn new(reader: R) -> Self {
        Self { reader, line: 0, finished: false }
    }

    /// The next line that is not blank, or `None` at the end of the file.
    fn next_line(&mut self, limit: u64) -> Result<Option<String>, String> {
        loop {
            self.line += 1;
            let mut bytes = Vec::new();
            let read = (&mut self.reader).take(limit).read_until(b'\n', &mut bytes);
            if read.map_err(|error| error.to_string())? == 0 {
                return Ok(None);
            }
            let line = encoding_rs::UTF_8.decode(&bytes).0;
            if !line.trim().is_empty() {
                return Ok(Some(line.into_owned()));
            }
        }
    }

    fn read_header(&mut self) -> Result<(), String> {
        let header =
            self.next_line(4096)?.and_then(|line| serde_json::from_str::<Header>(&line).ok());
        match header.filter(|header| header.format == FORMAT) {
            Some(header) if header.version == VERSION => Ok(()),
            Some(header) => Err(format!("format version {} needs a newer program", header.version)),
            None => Err("this is not the header of a recording in UTF-8".into()),
        }
    }

    fn read_entry(&mut self) -> Result<Option<Entry>, String> {
        if self.line == 0 {
            self.read_header()?;
        }
        let line =
            self.next_line(MAX_LINE)?.ok_or("the recording is cut off before its end mark")?;
        let Line { ms, content } = serde_json::from_str(&line).map_err(|error| {
            if error.is_eof() { "the line is cut off" } else { "the line is damaged" }
        })?;
        let message = match content {
            Content::Sent(line) => Message::Sent(line),
            Content::Received(text) => {
                let bytes: Result<_, _> = text.chars().map(u8::try_from).collect();
                Message::Received(bytes.map_err(|_| "the line holds a character that is no byte")?)
            }
            Content::End(_) if self.next_line(4096)?.is_none() => return Ok(None),
            Content::End(_) => return Err("text follows the end mark".into()),
        };
        Ok(Some(Entry { line: self.line, ms, message }))
    }
}

impl<R: BufRead> Iterator for Transcript<R> {
    type Item = Result<Entry, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.finished {
            return None;
        }
        let entry =
            self.read_entry().map_err(|reason| Damage { line: self.line, reason }).transpose();
        self.finished = !matches!(entry, Some(Ok(_)));
        entry
    }
}
