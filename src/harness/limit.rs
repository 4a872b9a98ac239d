//! Telling from an agent's transcript that a usage limit has stopped it. Words on a screen may be a quotation.

use std::path::Path;

use serde_json::Value;

use super::{
    Agent, Cached, Harness, Screen,
    backwards::{TAIL, records_backwards},
    spec::Limit,
};

thread_local! {
    static TRANSCRIPTS: Cached<Option<Refusal>> = Cached::default();
}

#[derive(Debug, Clone, Copy)]
pub struct Refusal {
    /// In seconds since 1970.
    pub until: Option<u64>,
}

impl Harness {
    pub fn limit_of(
        &self,
        agent: &Agent,
        conversation: &dyn Fn() -> Option<String>,
    ) -> Option<Refusal> {
        let Limit { turn, signs, until, .. } = &self.limit;
        let mention = turn.0.values().next()?;
        let read = |file: &Path| {
            let last = records_backwards(file, mention, TAIL / 4).find(|record| turn.is_in(record));
            let refused = last.filter(|record| signs.is_in(record));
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
