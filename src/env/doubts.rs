//! Spellings that a shell, python-dotenv and Node's dotenv do not read alike.
//!
//! A value gets one warning at most, since the cure for the first is to quote it afresh.

use super::{Reason, is_name};

/// The doubt about an unquoted value. It `stands_apart` if a shell would see a new word in it.
pub fn bare(value: &str, stands_apart: bool) -> Option<Reason> {
    let mut words = value.split([' ', '\t', ';']).skip(usize::from(!stands_apart));
    let assigns = |word: &str| word.split_once('=').is_some_and(|(name, _)| is_name(name));
    // A shell also expands it in each part of a list such as PATH.
    let is_home = |part: &str| part == "~" || part.starts_with("~/");
    first([
        (value.starts_with(['“', '”', '„', '‘', '’']), Reason::TypographicQuotes),
        (expands(value), Reason::NotExpanded),
        (value.contains('`'), Reason::Backticks),
        (words.any(assigns), Reason::TwoAssignments),
        (value.contains(r"\'"), Reason::EscapedApostrophe),
        (value.contains(['"', '\'']), Reason::InnerQuotes),
        (value.contains('#'), Reason::HashInValue),
        (value.starts_with('~') || value.split(':').any(is_home), Reason::Tilde),
    ])
}

/// The doubt about what is `written` between quotes, and the `tail` of the line after them.
pub fn quoted(written: &str, quote: char, tail: &str) -> Option<Reason> {
    let is_double = quote == '"';
    let escapes_apostrophe = if is_double {
        written.split(r"\\").any(|part| part.contains(r"\'"))
    } else {
        // The dotenv libraries may read on past this closing quote.
        written.ends_with('\\')
    };
    first([
        (is_double && expands(written), Reason::NotExpanded),
        (is_double && written.contains('`'), Reason::Backticks),
        (escapes_apostrophe, Reason::EscapedApostrophe),
        (tail.starts_with('#'), Reason::HashAfterQuote),
    ])
}

/// Whether a shell would replace a `$` and what follows it.
fn expands(text: &str) -> bool {
    let begins_expansion =
        |byte: u8| byte.is_ascii_alphanumeric() || b"_{([$?!#*@-".contains(&byte);
    text.as_bytes().windows(2).any(|pair| pair[0] == b'$' && begins_expansion(pair[1]))
}

fn first<const N: usize>(doubts: [(bool, Reason); N]) -> Option<Reason> {
    doubts.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}
