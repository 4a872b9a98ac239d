//! Which major version of the-loop's behaviour applies, as a config or a record says.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub enum Rule {
    WholeFile = 19,
    Passthrough = 20,
}

impl TryFrom<u8> for Rule {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        [Self::WholeFile, Self::Passthrough]
            .into_iter()
            .find(|rule| *rule as u8 == number)
            .ok_or("expected 19 or 20")
    }
}

impl From<Rule> for u8 {
    fn from(rule: Rule) -> Self {
        rule as Self
    }
}
