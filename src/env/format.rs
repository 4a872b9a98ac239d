//! Telling an env file from JSON, and both from a file that sops has not decrypted.

use super::{Declared, Diagnostic, Reason, grammar, json};

/// Reads an env file, or one JSON object of strings, numbers and booleans. A value that would
/// arrive cut short, or not at all, is an error.
pub fn parse(bytes: &[u8]) -> Result<Declared, Diagnostic> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let result = if is_json(&text) { json::read(&text) } else { grammar::read(&text) };
    // A source that reads cleanly may well hold a sops file as a value.
    if !result.as_ref().is_ok_and(Declared::is_complete)
        && let Some(line) = sops_checksum(&text)
    {
        return Err(Reason::Encrypted.at(line));
    }
    result
}

/// An array counts, as does JSON below a comment or a Markdown fence, so that each is refused by
/// name rather than skipped line by line. An INI file's `[section]` does not.
fn is_json(text: &str) -> bool {
    let mut text = text.trim_start();
    while ["#", "//", "/*", "```"].iter().any(|mark| text.starts_with(mark)) {
        text = text.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
    }
    let is_array = |rest: &str| rest.trim_start().starts_with(['{', '[', '"', ']']);
    text.starts_with('{') || text.strip_prefix('[').is_some_and(is_array)
}

/// The line of the encrypted `mac` that sops adds to YAML, JSON and INI alike.
fn sops_checksum(text: &str) -> Option<usize> {
    let before =
        text.match_indices("ENC[AES256_GCM,").map(|(at, _)| &text[..at]).find(|before| {
            let rest = before.trim_end_matches([' ', '"', ':', '=']).strip_suffix("mac");
            rest.is_some_and(|rest| rest.ends_with([' ', '"', '\n']))
        })?;
    Some(1 + before.matches('\n').count())
}
