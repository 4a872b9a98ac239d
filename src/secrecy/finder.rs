//! Finding what looks like a secret in any text, by its shape or by what stands before it.

use std::{ops::Range, path::Path};

use crate::env::token::is_random;

/// How providers' keys begin. These count inside a path too, and need not look random.
const KEY_PREFIXES: [&str; 16] = [
    "sk-",
    "sk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "hf_",
    "gsk_",
    "AKIA",
    "ASIA",
    "AIza",
];
/// The last word of a name that is given a secret, as in `--api-key` or `vaultToken`.
const SECRET_NOUNS: [&str; 14] = [
    "key",
    "apikey",
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "pgpassword",
    "passphrase",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "pat",
];
/// What follows one of these is an id or a hash, however random it looks.
const ID_NOUNS: [&str; 5] = ["conversation", "resume", "commit", "sha256", "profile"];
const QUOTES: [char; 3] = ['"', '\'', '\\'];

/// Where the secrets of `text` are. The places may overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut previous) = (Vec::new(), "");
    for (at, word) in words(text) {
        let (before, end) = (&text[..at], at + word.len());
        found.extend(token_in(word, before, previous).map(|start| at + start..end));
        let (offset, after) = (|span: Range<usize>| end + span.start..end + span.end, &text[end..]);
        found.extend(named_value(word, after).or_else(|| password(before, after)).map(offset));
        previous = word;
    }
    found
}

/// Whether a variable or a flag of this name is given a secret.
pub fn names_a_secret(name: &str) -> bool {
    let last = name.rsplit(['_', '-', '/']).next().unwrap_or(name);
    let hump = last.rfind(|c: char| c.is_ascii_uppercase()).map_or(last, |at| &last[at..]);
    let is_switch = name.starts_with("--no-") || name.starts_with("--accept-");
    !is_switch && [last, hump].iter().any(|word| is_one_of(word, &SECRET_NOUNS))
}

/// Whether this reads as a file's name. One base64 key in 64 begins with a slash too.
pub fn is_path(text: &str) -> bool {
    let is_folder = |top: &str| {
        top == "Users" || (!top.is_empty() && top.bytes().all(|byte| byte.is_ascii_lowercase()))
    };
    match text.strip_prefix('/').map(|rest| rest.split_once('/')) {
        Some(parts) => parts.is_some_and(|(top, _)| is_folder(top)) || Path::new(text).exists(),
        None => ["~/", "./", "../"].iter().any(|start| text.starts_with(start)),
    }
}

fn is_one_of(word: &str, list: &[&str]) -> bool {
    list.iter().any(|item| item.eq_ignore_ascii_case(word))
}

/// Each run of the characters of hex and of both kinds of base64, with where it begins.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text
        .split(|c: char| !c.is_ascii_alphanumeric() && !"_-+/".contains(c))
        .filter(|word| !word.is_empty());
    pieces.map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

/// Where a token begins in `word`. It runs to the word's end, since base64 has slashes.
fn token_in(word: &str, before: &str, previous: &str) -> Option<usize> {
    if word.len() < 16 {
        return None;
    }
    let parts = || {
        word.split('/')
            .scan(0, |at, part| Some((std::mem::replace(at, *at + part.len() + 1), part)))
    };
    let is_key = |part: &str| {
        let rest = KEY_PREFIXES.iter().find_map(|prefix| part.strip_prefix(prefix));
        rest.is_some_and(|rest| is_random(rest) || rest.split('-').any(|piece| piece.len() >= 16))
    };
    if let Some((at, _)) = parts().find(|(_, part)| is_key(part)) {
        return Some(at);
    }
    let plain: Vec<_> = word.split('/').filter(|part| !is_id(part)).collect();
    let is_harmless =
        || is_one_of(previous.trim_start_matches('-'), &ID_NOUNS) || continues_path(before, word);
    (is_random(&plain.join("/")) && !is_harmless()).then_some(0)
}

/// A commit's hash, a UUID, or the id of one of OpenCode's conversations.
fn is_id(part: &str) -> bool {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ends_in_uuid = part.len().checked_sub(36).is_some_and(|start| {
        uuid::Uuid::try_parse(&part[start..]).is_ok() && !is_random(&part[..start])
    });
    (part.len() == 40 && is_hex(part)) || ends_in_uuid || part.starts_with("ses_")
}

/// Whether `word` is a path, or the rest of one that has a dot or the like in it.
fn continues_path(before: &str, word: &str) -> bool {
    // A path has at most 4,096 bytes, and a long text must not be searched again for each word.
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(4096))..];
    let start = near.rsplit(|c: char| c.is_whitespace() || "=:,;\"'`([<>".contains(c)).next();
    let whole = format!("{}{word}", start.unwrap_or_default());
    is_path(&whole) || (whole.starts_with('.') && whole.contains('/'))
}

/// The value in `after` that `name` announces: `NAME=v`, `--flag v`, `"name": "v"` or `Bearer v`.
fn named_value(name: &str, after: &str) -> Option<Range<usize>> {
    let rest = if name == "Bearer" {
        // "Bearer authentication" is prose.
        after.strip_prefix(' ').filter(|rest| {
            !bare(rest).trim_end_matches([',', '.']).chars().all(char::is_lowercase)
        })?
    } else if !names_a_secret(name) {
        return None;
    } else if let Some(rest) = after.strip_prefix('=') {
        rest
    } else if name.starts_with('-') {
        after.strip_prefix(' ').filter(|rest| !rest.starts_with('-'))?
    } else if name.eq_ignore_ascii_case("authorization") {
        let rest = after.trim_start_matches(QUOTES).strip_prefix(':')?.trim_start();
        let rest = rest.trim_start_matches(QUOTES);
        let schemes = ["Bearer ", "bearer ", "Basic ", "token "];
        schemes.iter().find_map(|scheme| rest.strip_prefix(scheme)).unwrap_or(rest)
    } else {
        // Not a sentence's "the token: it is…".
        let is_field = after.starts_with(QUOTES) || name.contains(['-', '_']);
        let rest = after.trim_start_matches(QUOTES).strip_prefix(':').filter(|_| is_field)?;
        rest.trim_start_matches(' ')
    };
    let inside = rest.trim_start_matches(QUOTES);
    let is_quoted = inside.len() < rest.len();
    let value = if is_quoted { inside.split(QUOTES).next()? } else { bare(inside) };
    let start = after.len() - inside.len();
    is_literal(value).then_some(start..start + value.len())
}

/// An unquoted value. Whatever follows its first kilobyte is judged by itself.
fn bare(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(1024)];
    text.split(|c: char| c.is_whitespace() || "\"'`\\;&".contains(c)).next().unwrap_or_default()
}

/// Not a place to fetch one from: a path, a variable, a command, a format or a manager's reference.
fn is_literal(value: &str) -> bool {
    let is_variable =
        value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    value.contains(char::is_alphanumeric)
        && !value.starts_with(['$', '%', '{', '<', '('])
        && !["true", "false", "null"].contains(&value.split([',', '}']).next().unwrap_or(value))
        && !is_variable
        && !is_path(value)
        && !value.starts_with("op://")
}

/// The password of `scheme://user:password@host`, or of a proxy's `user:password@host:port`.
fn password(before: &str, after: &str) -> Option<Range<usize>> {
    let address = bare(after.strip_prefix(':').filter(|rest| !rest.starts_with("//"))?);
    let (password, host) = address.split('/').next()?.rsplit_once('@')?;
    let has_scheme = before
        .rsplit(' ')
        .next()
        .is_some_and(|start| start.ends_with(':') || start.contains("://"));
    // `npm:tool@1.2` and `image:tag@sha256:…` have neither a scheme nor a port.
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    ((has_scheme || has_port) && is_literal(password)).then_some(1..1 + password.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_real_shape_is_found_whole() {
        let secrets = include_str!("../../fixtures/secrets/found.txt");
        for line in secrets.lines().filter(|line| !line.starts_with('#')) {
            let (text, start) = (line.replace(['«', '»', '¦'], ""), line.find('«').unwrap());
            let end = start + line[start + 2..line.find('»').unwrap()].replace('¦', "").len();
            let covers = |span: &Range<usize>| span.start <= start && span.end >= end;
            assert!(find(&text).iter().any(covers), "{line}: {:?}", find(&text));
        }
    }

    #[test]
    fn no_look_alike_is_found() {
        let harmless = include_str!("../../fixtures/secrets/harmless.txt");
        for line in harmless.lines().filter(|line| !line.starts_with('#')) {
            let found: Vec<_> = find(line).into_iter().map(|span| &line[span]).collect();
            assert_eq!(found, [""; 0], "{line}");
        }
    }

    #[test]
    fn nearly_every_random_token_is_found_with_nothing_before_it() {
        let (digits, lower) = ("0123456789", "abcdefghijklmnopqrstuvwxyz");
        let mixed = format!("{digits}{lower}{}", lower.to_uppercase());
        let mut random = fastrand::Rng::with_seed(1);
        for (alphabet, length, most_missed) in [
            (format!("{digits}abcdef"), 32, 0),
            (format!("{digits}{lower}"), 24, 10),
            (mixed.clone(), 20, 10),
            (mixed.clone(), 32, 2),
            (format!("{mixed}+/"), 40, 2),
            (format!("{mixed}-_"), 43, 2),
        ] {
            let alphabet: Vec<_> = alphabet.chars().collect();
            let mut token =
                || (0..length).flat_map(|_| random.choice(&alphabet)).collect::<String>();
            let missed = (0..1000).filter(|_| find(&token()).is_empty()).count();
            assert!(missed <= most_missed, "{missed} in 1000 of {length} from {}", alphabet.len());
        }
    }

    proptest::proptest! {
        #[test]
        fn each_place_is_a_piece_of_the_text(text in "(key|Bearer |--|://|é|[:=@/\"' \\\\]|[a-zA-Z0-9]{1,20}|.){0,20}") {
            for span in find(&text) {
                assert!(text.get(span).is_some());
            }
        }
    }
}
