//! Paths and command lines in the form in which they are stored.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::Secrets;
use crate::argv::{CommandLine, Word};

/// A string, or an array of bytes if it is not UTF-8.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Text(OsString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Utf8(String),
    Bytes(Vec<u8>),
}

impl From<Stored> for Text {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Utf8(text) => Self(text.into()),
            Stored::Bytes(bytes) => Self(OsString::from_vec(bytes)),
        }
    }
}

impl From<Text> for Stored {
    fn from(Text(text): Text) -> Self {
        text.into_string().map_or_else(|text| Self::Bytes(text.as_bytes().into()), Self::Utf8)
    }
}

impl Text {
    pub fn new(text: impl AsRef<OsStr>) -> Self {
        Self(text.as_ref().to_owned())
    }

    pub fn as_path(&self) -> &Path {
        self.0.as_ref()
    }
}

impl AsRef<OsStr> for Text {
    fn as_ref(&self) -> &OsStr {
        &self.0
    }
}

/// A command line in which no value was found. Only this form of one can be serialised.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClearedCommand {
    head: Vec<Text>,
    args: Vec<Text>,
}

impl ClearedCommand {
    pub fn new(line: &CommandLine, secrets: &Secrets) -> Option<Self> {
        let texts = |words: &[Word]| words.iter().map(Text::new).collect();
        (!secrets.are_among(line.words()))
            .then(|| Self { head: texts(&line.head), args: texts(&line.args) })
    }

    pub fn line(&self) -> CommandLine {
        let words = |texts: &[Text]| texts.iter().map(Word::new).collect();
        CommandLine { head: words(&self.head), args: words(&self.args) }
    }
}
