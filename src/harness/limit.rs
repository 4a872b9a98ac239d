//! Telling from an agent's transcript that a usage limit has stopped it. Words on a screen may be a quotation.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::{
    Agent, Cached, Harness, Screen,
    backwards::{TAIL, records_backwards},
};

/// Each key is a JSON pointer into a record, and each value the text that stands there.
type Marks = BTreeMap<String, String>;

thread_local! {
    static TRANSCRIPTS: Cached<Option<Refusal>> = Cached::default();
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Limit {
    /// The kind of record that ends a turn.
    turn: Marks,
    /// Any of these in that record shows a limit.
    signs: Marks,
    /// Where it says when the limit passes.
    until: String,
    /// What the screen shows while the agent waits to go on by itself.
    waits: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Refusal {
    /// In seconds since 1970.
    pub until: Option<u64>,
}

/// Several texts are separated by `|`.
pub(super) fn has_mark(record: &Value, marks: &Marks) -> bool {
    marks.iter().any(|(pointer, texts)| {
        record
            .pointer(pointer)
            .and_then(Value::as_str)
            .is_some_and(|text| texts.split('|').any(|it| it == text))
    })
}

impl Harness {
    pub fn limit_of(
        &self,
        agent: &Agent,
        conversation: &dyn Fn() -> Option<String>,
    ) -> Option<Refusal> {
        let Limit { turn, signs, until, .. } = &self.limit;
        let mention = turn.values().next()?;
        let read = |file: &Path| {
            let last =
                records_backwards(file, mention, TAIL / 4).find(|record| has_mark(record, turn));
            let refused = last.filter(|record| has_mark(record, signs));
            Some(
                refused
                    .map(|record| Refusal { until: record.pointer(until).and_then(Value::as_u64) }),
            )
        };
        let transcript = self.transcript(&conversation()?, agent)?;
        *TRANSCRIPTS.with(|known| known.get(&transcript, read))?
    }

    pub fn awaits_limit(&self, screen: &Screen) -> bool {
        self.limit.waits.iter().any(|words| screen.shows(words))
    }
}
