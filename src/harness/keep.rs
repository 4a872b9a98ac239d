//! Choices that are made inside an agent, such as its mode, and the flags that bring them back.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    backwards::{TAIL, WHOLE, lines_backwards, lines_holding},
    expression::Expression,
};
use crate::argv::{Arguments, Flags, Word};

/// What a screen showed, by the `what` of each [`Keep`].
pub type Choices = BTreeMap<String, String>;

/// How long a conversation's transcript was, when a screen showed its [`Choices`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    pub conversation: String,
    pub length: u64,
}

/// A `[[harness.NAME.keep]]` table. The keys are described in the reference.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    pub what: String,
    pattern: Expression,
    line: Option<String>,
    #[serde(default)]
    replaces: Vec<String>,
    #[serde(default)]
    only_over_flag: bool,
    /// Text of the transcript's lines that have it too, of which a later one beats the screen.
    also_written: Option<String>,
    /// For a right that only the screen shows: the choice to fall back on where it was not seen.
    pub safest: Option<String>,
    flags: BTreeMap<String, Vec<String>>,
}

impl Keep {
    /// `text` is what stands around the prompt.
    pub fn shown(&self, text: &str) -> Option<String> {
        self.line.is_none().then(|| self.pattern.last_in(text))?
    }

    /// An old choice is worth a search of the whole transcript only where a flag would overrule it.
    pub fn written(&self, transcript: &Path, kept: &Arguments) -> Option<String> {
        let reach = if self.is_typed(kept) { WHOLE } else { TAIL };
        let mut lines = lines_backwards(transcript, self.line.as_ref()?, reach);
        lines.find_map(|line| self.pattern.last_in(&String::from_utf8_lossy(&line)))
    }

    pub fn is_also_written(&self) -> bool {
        self.also_written.is_some()
    }

    /// Whether the transcript knows better than a screen from when it had `length` bytes.
    pub fn is_written_after(&self, transcript: &Path, length: u64) -> bool {
        let is_rewritten = !transcript.metadata().is_ok_and(|file| file.len() >= length);
        let later = |text: &String| lines_holding(transcript, text, length..WHOLE).next().is_some();
        self.also_written.iter().any(|text| is_rewritten || later(text))
    }

    pub fn is_typed(&self, kept: &Arguments) -> bool {
        kept.find(&self.replaces).is_some()
    }

    pub fn is_needed(&self, kept: &Arguments) -> bool {
        !self.only_over_flag || self.is_typed(kept)
    }

    /// Puts the flags for `choice` in place of those that were typed.
    pub fn apply(&self, choice: &str, flags: &Flags, kept: &mut Arguments) {
        // It becomes a flag's value, and must not be taken for a flag.
        let any = || self.flags.get("*").filter(|_| !choice.starts_with('-'));
        let Some(words) = self.flags.get(choice).or_else(any) else { return };
        let words: Vec<_> = words
            .iter()
            .map(|word| {
                Word::new(word.replace("{lower}", &choice.to_lowercase()).replace("{}", choice))
            })
            .collect();
        let new = flags.parse(&words);
        *kept = kept.without(|flag| {
            self.replaces.contains(&flag.name) || new.find(&[&flag.name]).is_some()
        });
        kept.carry_over_all(new);
    }
}
