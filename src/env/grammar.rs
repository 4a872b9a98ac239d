//! The env file. Nothing in it is expanded or run.

use super::{Declared, Diagnostic, Reason, doubts, is_name, token::is_random};

/// Reads text whose lines end in `\n`.
pub fn read(text: &str) -> Result<Declared, Diagnostic> {
    let mut declared = Declared::default();
    let (mut rest, mut line) = (text, 1);
    while !rest.is_empty() {
        let after = statement(rest, line, &mut declared).map_err(|reason| reason.at(line))?;
        line += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    Ok(declared)
}

/// Takes one line, or one assignment over several, and gives the text after it.
fn statement<'a>(text: &'a str, number: usize, declared: &mut Declared) -> Result<&'a str, Reason> {
    let (line, next) = split_line(text);
    // Files joined with `cat` keep their byte order marks.
    let trimmed = line.trim_start_matches('\u{feff}').trim();
    if trimmed.is_empty() || trimmed.starts_with('#') {
        return Ok(next);
    }
    let assignment =
        line.split_once('=').and_then(|(left, right)| Some((name(left)?, left, right)));
    // A bare secret in base64 ends in padding.
    let assignment = assignment
        .filter(|(name, _, right)| !(right.trim().trim_matches('=').is_empty() && is_random(name)));
    let Some((name, left, right)) = assignment else {
        declared.warn(number, Reason::NoAssignment);
        return Ok(next);
    };
    let Some(quote @ ('"' | '\'')) = right.trim_start().chars().next() else {
        let value = bare(right)?;
        // In `A= B=2` the value is a word of its own. In `A = B=2` the spaces are only style.
        let stands_apart = left.ends_with(name) && right.starts_with(char::is_whitespace);
        declared.declare(number, name, value, doubts::bare(value, stands_apart))?;
        return Ok(next);
    };
    let inside = &text[line.len() - right.trim_start().len() + 1..];
    let (value, after) = quoted(inside, quote)?;
    let (tail, next) = split_line(after);
    if !is_end(tail) {
        return Err(Reason::TextAfterQuote);
    }
    let written = &inside[..inside.len() - after.len() - 1];
    declared.declare(number, name, &value, doubts::quoted(written, quote, tail))?;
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

/// Reads from just inside a quote. Gives the value, and the text after the closing quote.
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
    Ok((value, chars.as_str()))
}

/// Only a `;` and a comment may follow a closing quote.
fn is_end(tail: &str) -> bool {
    let tail = tail.trim_start();
    let tail = tail.strip_prefix(';').unwrap_or(tail).trim_start();
    tail.is_empty() || tail.starts_with('#')
}
