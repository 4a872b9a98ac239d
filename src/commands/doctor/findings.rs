//! What `doctor` has found.

use serde::Serialize;

use crate::failure::Failure;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Worth knowing; it does not move the exit code.
    Note,
    Problem,
    Fixed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub finding: String,
    /// For one that was fixed, what was done.
    pub cure: String,
}

#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(
        &mut self,
        check: &'static str,
        level: Level,
        finding: impl ToString,
        cure: impl ToString,
    ) {
        self.0.push(Finding { check, level, finding: finding.to_string(), cure: cure.to_string() });
    }

    pub fn note(&mut self, check: &'static str, finding: impl ToString, cure: impl ToString) {
        self.add(check, Level::Note, finding, cure);
    }

    pub fn problem(&mut self, check: &'static str, finding: impl ToString, cure: impl ToString) {
        self.add(check, Level::Problem, finding, cure);
    }

    pub fn failure(&mut self, check: &'static str, failure: Failure) {
        self.problem(check, failure.cause, failure.cure);
    }
}
