//! The one door out: whatever is printed, logged or stored passes [`withhold`] or is checked by
//! [`is_in`], and `tests/it/door.rs` fails if a file writes any other way.
//!
//! A secret is a value that was [`learn`]t from a source or a process, or what the [`finder`] takes
//! for one.

mod finder;
mod fingerprint;
mod needle;

use std::{
    borrow::Cow,
    collections::HashSet,
    ffi::OsStr,
    io::{
        Write, {self},
    },
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

pub use finder::{is_path, names_a_secret};
pub use fingerprint::{fingerprint, fingerprints, machine};
pub use needle::Needle;
use serde_json::Value;

use crate::env::{Environment, Secret, token::is_random};

/// What stands in a secret's place.
pub const WITHHELD: &str = "<withheld>";
/// A shorter value turns up by chance.
const SHORTEST: usize = 12;

/// The values that this run has come across.
fn learnt() -> MutexGuard<'static, HashSet<String>> {
    static LEARNT: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    LEARNT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether a variable holds a secret, declared or not.
pub fn is_secret(name: &str, value: &Secret) -> bool {
    let words = ["KEY", "TOKEN", "SECRET", "PASSWORD"];
    (names_a_secret(name) || words.iter().any(|word| name.contains(word)))
        && !is_path(&value.expose().to_string_lossy())
}

/// From now on, the secrets among these declared values are withheld wherever they stand. Others,
/// such as a project's name, may well be a session's name too.
pub fn learn(declared: &Environment) {
    for (name, value) in declared.iter() {
        if is_guarded(&name.to_string_lossy(), value) {
            learnt().insert(value.expose().to_string_lossy().into());
        }
    }
}

/// Whether a declared value looks like a secret, by its name or by its shape.
pub fn is_guarded(name: &str, value: &Secret) -> bool {
    let text = value.expose().to_string_lossy();
    text.len() >= SHORTEST && (is_secret(name, value) || (is_random(&text) && !is_path(&text)))
}

pub fn is_in(text: impl AsRef<OsStr>) -> bool {
    matches!(withhold(&text.as_ref().to_string_lossy()), Cow::Owned(_))
}

/// The text, with [`WITHHELD`] in place of each secret.
pub fn withhold(text: &str) -> Cow<'_, str> {
    // Most of a report is words that are too short to be one, and announce none.
    if text.len() < SHORTEST && text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return text.into();
    }
    let mut places = finder::find(text);
    for value in learnt().iter().filter(|value| value.len() <= text.len()) {
        places.extend(text.match_indices(value).map(|(at, _)| at..at + value.len()));
    }
    if places.is_empty() {
        return text.into();
    }
    places.sort_by_key(|place| place.start);
    let (mut shown, mut end) = (String::new(), 0);
    for place in places {
        if place.start >= end {
            shown += &text[end..place.start];
            shown += WITHHELD;
        }
        end = end.max(place.end);
    }
    (shown + &text[end..]).into()
}

/// The same for each string and key of a document. A conversation's id can have any shape.
pub fn withhold_json(mut document: Value) -> Value {
    withhold_within(&mut document);
    document
}

fn withhold_within(document: &mut Value) {
    match document {
        Value::String(text) => {
            if let Cow::Owned(shown) = withhold(text) {
                *text = shown;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(withhold_within),
        Value::Object(entries) => {
            let values = entries.iter_mut().filter(|(key, _)| *key != "conversation");
            values.for_each(|(_, value)| withhold_within(value));
            for key in Vec::from_iter(entries.keys().filter(|key| is_in(key)).cloned()) {
                let value = entries.remove(&key).unwrap_or_default();
                entries.insert(withhold(&key).into(), value);
            }
        }
        _ => {}
    }
}

/// `NAME=...` for `NAME=value`, which is an easy slip in place of a program or a name.
pub fn without_value(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let shown = word.split_once('=').map(|(name, _)| format!("{name}=..."));
    withhold(shown.as_deref().unwrap_or(&word)).into()
}

/// The door, for another crate's or layer's writer. Each write must be whole lines of text, or one
/// line of JSON.
pub struct Withholding<W>(pub W);

impl<W: Write> Write for Withholding<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        let shown = match serde_json::from_str::<Value>(&text) {
            Ok(line) => {
                let shown = withhold_json(line.clone());
                if shown == line { text.clone() } else { format!("{shown}\n").into() }
            }
            Err(_) => withhold(&text),
        };
        self.0.write_all(shown.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_gives_way_and_the_text_around_it_stays() {
        let text = "run --api-key=q8ZrL0xV5bN2cYd7Hk3m with https://me:hunter2@host/";
        assert_eq!(withhold(text), "run --api-key=<withheld> with https://me:<withheld>@host/");
        assert!(!is_in(&*withhold(text)));
    }

    #[test]
    fn a_declared_password_is_withheld_once_it_is_learnt_and_a_declared_name_is_not() {
        let text = "/opt/an-easy-password/payments-service";
        assert!(!is_in(text));
        learn(
            &[("DB_PASS", "an-easy-password"), ("APP", "payments-service")].into_iter().collect(),
        );
        assert_eq!(withhold(text), "/opt/<withheld>/payments-service");
    }

    #[test]
    fn a_document_keeps_its_shape_and_its_conversation() {
        let token = "q8ZrL0xV5bN2cYd7Hk3m";
        assert_eq!(
            withhold_json(
                json!({"conversation": token, token: [{"detail": format!("a\n{token}")}, 1]})
            ),
            json!({"conversation": token, WITHHELD: [{"detail": "a\n<withheld>"}, 1]})
        );
    }
}
