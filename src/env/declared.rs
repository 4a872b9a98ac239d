//! What a source declares, and the rules that hold in every format. No diagnostic quotes a source.

use std::path::PathBuf;

use super::{Environment, Secret};

/// The longest `NAME=value` that Linux hands to a program.
pub const MAX_ASSIGNMENT: usize = 131_071;

/// Names that tmux, `loop` or the-loop set for each pane, so no source can declare them.
pub const RESERVED: [&str; 7] = [
    "TMUX",
    "TMUX_PANE",
    "LOOP_SESSION",
    "LOOP_ENV_NAMES",
    "THE_LOOP_WORK_ITEM",
    "THE_LOOP_CLI_CONFIG",
    "THE_LOOP_INSTANCE",
];

/// What a source declares.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declared {
    /// The variables.
    pub values: Environment,
    /// Lines that may not mean what their author thought.
    pub warnings: Vec<Diagnostic>,
}

impl Declared {
    /// Whether every line was understood and no layer is empty. If not, a missing name may be an
    /// accident rather than a deletion.
    pub fn is_complete(&self) -> bool {
        self.warnings
            .iter()
            .all(|warning| !matches!(warning.reason, Reason::NoAssignment | Reason::EmptyLayer))
    }

    /// Puts another source's values over these, and adds its warnings.
    pub fn overlay(&mut self, upper: &Self) {
        self.values.overlay(&upper.values);
        self.warnings.extend_from_slice(&upper.warnings);
    }

    pub(crate) fn warn_of_empty_layer(&mut self, file: Option<PathBuf>) {
        self.warnings.push(Diagnostic { file, ..Reason::EmptyLayer.at(1) });
    }

    pub(super) fn warn(&mut self, line: usize, reason: Reason) {
        self.warnings.push(reason.at(line));
    }

    /// Takes a value under the rules that hold in every format. `doubt` is about its spelling.
    pub(super) fn declare(
        &mut self,
        line: usize,
        name: &str,
        value: &str,
        doubt: Option<Reason>,
    ) -> Result<(), Reason> {
        if value.contains('\0') {
            return Err(Reason::Nul);
        } else if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Reason::NotText);
        } else if name.len() + 1 + value.len() > MAX_ASSIGNMENT {
            return Err(Reason::TooLong);
        } else if name == "sops_mac" && value.starts_with("ENC[") {
            return Err(Reason::Encrypted);
        } else if RESERVED.contains(&name) {
            self.warn(line, Reason::Reserved);
            return Ok(());
        }
        let value = Secret::new(value);
        let unresolved = value.is_unresolved().then_some(Reason::Unresolved);
        let duplicate = self.values.set(name, value).map(|_| Reason::Duplicate);
        for reason in [doubt, unresolved, duplicate].into_iter().flatten() {
            self.warn(line, reason);
        }
        Ok(())
    }
}

/// A line, and what is wrong with it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {reason}")]
#[non_exhaustive]
pub struct Diagnostic {
    /// The file, where [`Source::read`](super::Source::read) read one.
    pub file: Option<PathBuf>,
    /// The line on which the assignment begins, from 1.
    pub line: usize,
    /// The fixed reason.
    pub reason: Reason,
}

/// Every warning and error of an env file or a JSON source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says it")]
pub enum Reason {
    #[error("not a NAME=value line, so it is skipped; fix it or put # before it")]
    NoAssignment,
    #[error("this file declares nothing, so no name counts as deleted; fill it or leave it out")]
    EmptyLayer,
    #[error("the name is declared twice; this value wins")]
    Duplicate,
    #[error("loop or tmux sets this name for each pane, so the line is ignored")]
    Reserved,
    #[error("$NAME, ${{...}} and $(...) are not expanded; use single quotes if that is meant")]
    NotExpanded,
    #[error("a secret manager's reference is not resolved; use --env-command")]
    Unresolved,
    #[error("the value is in typographic quotes, which become part of it; use \" or '")]
    TypographicQuotes,
    #[error("the quote is never closed; close it")]
    UnclosedQuote,
    #[error("text follows the closing quote; put the whole value in one pair of quotes")]
    TextAfterQuote,
    #[error("a -----BEGIN block would be cut at its first line; put it in quotes")]
    UnquotedBlock,
    #[error("the value holds a NUL, which no variable can; remove it")]
    Nul,
    #[error("the value is not valid text; save the file as UTF-8")]
    NotText,
    #[error("NAME=value is over 131,071 bytes, which Linux cannot pass on; keep it in a file")]
    TooLong,
    #[error("backticks neither quote nor run anything here; use single quotes if they are meant")]
    Backticks,
    #[error("\\' is no escape here, so the backslash is kept; use double quotes, with ' or \\\\")]
    EscapedApostrophe,
    #[error("a # that touches the value is part of it; quote the value, or put a space before #")]
    HashInValue,
    #[error("a # that touches the closing quote starts a comment; put a space before it")]
    HashAfterQuote,
    #[error("~ is not expanded; write the whole path, or use quotes if ~ is meant")]
    Tilde,
    #[error("quotes inside a value become part of it; put the whole value in one pair of quotes")]
    InnerQuotes,
    #[error("a second NAME=value becomes part of the first; give it a line, or quote the value")]
    TwoAssignments,
    #[error("the JSON is broken or cut short; check its quotes, commas, backslashes and braces")]
    BrokenJson,
    #[error("the JSON is not one object alone; remove any array, comment or text around it")]
    NotOneObject,
    #[error("the value is an object or an array, which no variable can hold; make it a string")]
    Nested,
    #[error("the value is null; remove the name, or give it \"\" for an empty value")]
    Null,
    #[error("the key is no variable's name; use letters, digits and _, with no digit first")]
    BadName,
    #[error("this is still encrypted by sops; use --env-command 'sops -d --output-type json FILE'")]
    Encrypted,
}

impl Reason {
    pub(super) fn at(self, line: usize) -> Diagnostic {
        Diagnostic { file: None, line, reason: self }
    }
}

/// Whether a shell would take this as the name of a variable.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
