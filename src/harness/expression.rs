//! A regular expression in an agent's table.

use regex_lite::Regex;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression(Regex);

impl TryFrom<String> for Expression {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

impl Expression {
    pub fn is_in(&self, text: &str) -> bool {
        self.0.is_match(text)
    }

    /// The last group of the last match.
    pub fn last_in(&self, text: &str) -> Option<String> {
        let found = self.0.captures_iter(text).last()?;
        Some(found.iter().flatten().last()?.as_str().to_owned())
    }
}
