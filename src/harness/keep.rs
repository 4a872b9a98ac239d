//! Choices that are made inside an agent, such as its mode, and the flags that bring them back.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use super::{
    backwards::{TAIL, WHOLE, lines_backwards},
    expression::Expression,
};
use crate::argv::{Arguments, Flags, Word};

/// What a screen showed, by the `what` of each [`Keep`].
pub type Choices = BTreeMap<String, String>;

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
    /// Whether the agent's files have it too, so that a screen from before its end is not gone by.
    #[serde(default)]
    pub also_written: bool,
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
