//! A read-only command by which an agent tells its conversation, where nothing else does.

use serde::Deserialize;

use super::is_conversation_id;

const UUID_LENGTH: usize = 36;
/// Shorter than this, what follows the label is a word such as `n/a`.
const SHORTEST_ID: usize = 8;

/// A `[harness.NAME.ask]` table. The keys are described in the reference.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub command: String,
    label: String,
    #[serde(default)]
    pub escape: bool,
    /// A narrow pane may cut an id short.
    #[serde(default)]
    length: usize,
}

impl Question {
    pub fn answers_in(&self, text: &str) -> usize {
        text.matches(&self.label).count()
    }

    /// The id in the last answer. A narrow pane may have wrapped it.
    pub fn id_in(&self, text: &str) -> Option<String> {
        let mut words = text
            .rsplit_once(&self.label)?
            .1
            .split(|c: char| c.is_whitespace() || c == '│')
            .filter(|word| !word.is_empty());
        let mut id = words.next()?.to_owned();
        let is_hex = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        while is_hex(&id) && id.len() < UUID_LENGTH {
            id += words.next().filter(|word| is_hex(word))?;
        }
        (id.len() >= SHORTEST_ID.max(self.length) && is_conversation_id(&id)).then_some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_answer_counts_and_may_be_wrapped() {
        let question =
            Question { command: "/id".into(), label: "ID:".into(), escape: false, length: 0 };
        let id = "22d75426-c14c-47cd-a04f-ee39de37342f";
        for (text, expected) in [
            (
                format!("ID: ses_earlier1\n│ ID:   {} │\n│    {} │\n│ Auth", &id[..20], &id[20..]),
                Some(id),
            ),
            ("ID:\n ses_d4dba9f40\n".into(), Some("ses_d4dba9f40")),
            ("ID: n/a".into(), None),
            (format!("ID: {}…", &id[..20]), None),
        ] {
            assert_eq!(question.id_in(&text).as_deref(), expected, "{text}");
        }
    }
}
