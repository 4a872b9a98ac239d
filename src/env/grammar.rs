//! The env file. Nothing in it is expanded or run, and no diagnostic quotes it.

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

/// Every warning and error of the grammar.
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
    #[error("${{...}} and $(...) are not expanded; use single quotes if that is meant")]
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
}

/// Whether a shell would take this as the name of a variable.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Reads an env file. A value that would arrive cut short, or not at all, is an error.
pub fn parse(bytes: &[u8]) -> Result<Declared, Diagnostic> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let mut declared = Declared::default();
    let (mut rest, mut line) = (text.as_str(), 1);
    while !rest.is_empty() {
        let at = |reason| Diagnostic { file: None, line, reason };
        let mut warn = |reason| declared.warnings.push(at(reason));
        let after = statement(rest, &mut declared.values, &mut warn).map_err(at)?;
        line += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    Ok(declared)
}

/// Takes one line, or one assignment over several, and gives the text after it.
fn statement<'a>(
    text: &'a str,
    values: &mut Environment,
    warn: &mut impl FnMut(Reason),
) -> Result<&'a str, Reason> {
    let (line, next) = split_line(text);
    // Files joined with `cat` keep their byte order marks.
    let trimmed = line.trim_start_matches('\u{feff}').trim();
    if trimmed.is_empty() || trimmed.starts_with('#') {
        return Ok(next);
    }
    let assignment =
        line.split_once('=').and_then(|(left, right)| Some((name(left)?, left.len() + 1, right)));
    let Some((name, offset, right)) = assignment else {
        warn(Reason::NoAssignment);
        return Ok(next);
    };
    let opening = &text[offset + right.len() - right.trim_start().len()..];
    let (value, next) = match right.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => quoted(&opening[1..], quote)?,
        _ => (bare(right)?.to_owned(), next),
    };
    if value.contains('\0') {
        return Err(Reason::Nul);
    } else if value.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Reason::NotText);
    } else if name.len() + 1 + value.len() > MAX_ASSIGNMENT {
        return Err(Reason::TooLong);
    } else if RESERVED.contains(&name) {
        warn(Reason::Reserved);
        return Ok(next);
    }
    if !opening.starts_with('\'') && (value.contains("${") || value.contains("$(")) {
        warn(Reason::NotExpanded);
    }
    if opening.starts_with(['“', '”', '„', '‘', '’']) {
        warn(Reason::TypographicQuotes);
    }
    let value = Secret::new(value);
    if value.is_unresolved() {
        warn(Reason::Unresolved);
    }
    if values.set(name, value).is_some() {
        warn(Reason::Duplicate);
    }
    Ok(next)
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn name(left: &str) -> Option<&str> {
    let left = left.trim_start_matches('\u{feff}').trim();
    let name = match left.split_once(char::is_whitespace) {
        Some(("export", name)) => name.trim_start(),
        _ => left,
    };
    is_name(name).then_some(name)
}

/// An unquoted value ends at a `#` that follows white space.
fn bare(right: &str) -> Result<&str, Reason> {
    let comment =
        right.match_indices('#').find(|(at, _)| right[..*at].ends_with(char::is_whitespace));
    let value = comment.map_or(right, |(at, _)| &right[..at]).trim();
    if value.starts_with("-----BEGIN") && !value.contains("-----END") {
        Err(Reason::UnquotedBlock)
    } else {
        Ok(value)
    }
}

/// Reads from just inside a quote. Gives the value, and the text after the line on which it closes.
fn quoted(text: &str, quote: char) -> Result<(String, &str), Reason> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next().ok_or(Reason::UnclosedQuote)? {
            c if c == quote => break,
            '\\' if quote == '"' => match chars.next().ok_or(Reason::UnclosedQuote)? {
                'n' => value.push('\n'),
                't' => value.push('\t'),
                'r' => value.push('\r'),
                c @ ('\\' | '"') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
    let (tail, next) = split_line(chars.as_str());
    let tail = tail.trim_start();
    let tail = tail.strip_prefix(';').unwrap_or(tail).trim_start();
    if tail.is_empty() || tail.starts_with('#') {
        Ok((value, next))
    } else {
        Err(Reason::TextAfterQuote)
    }
}
