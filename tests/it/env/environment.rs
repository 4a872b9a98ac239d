//! Comparing environments without showing them.

use loop_tmux::env::{Environment, Secret};

use super::exposed;

#[test]
fn a_value_is_shown_as_the_start_of_its_sha256() {
    assert_eq!(Secret::new("abc").fingerprint().to_string(), "ba7816bf");
    assert_eq!(Secret::new("39").fingerprint().to_string(), "0b918943");

    let values = Environment::from_iter([("A", "abc")]);
    assert_eq!(format!("{values:?}"), r#"Environment({"A": ba7816bf})"#);
    assert_eq!(serde_json::to_string(&values.fingerprints()).unwrap(), r#"{"A":"ba7816bf"}"#);
}

#[test]
fn only_a_value_of_twelve_bytes_or_more_is_found_in_text() {
    let long = Secret::new("twelve-bytes");
    assert!(long.appears_in("twelve-bytes") && long.appears_in("--key=twelve-bytes!"));
    assert!(!long.appears_in("twelve-bites, longer") && !long.appears_in("twelve"));
    assert!(!Secret::new("eleven-byte").appears_in("--key=eleven-byte"));
}

#[test]
fn a_block_is_read_as_getenv_reads_it() {
    let values = Environment::from_block(b"B=first\0A=x=y\0junk\0=nameless\0B=second\0C=\0");
    assert_eq!(exposed(&values), [("A", "x=y"), ("B", "first"), ("C", "")].into());
    assert_eq!(values.expose_block(), b"A=x=y\0B=first\0C=\0");
}

#[test]
fn bytes_that_are_not_text_are_carried_but_not_listed() {
    let block = b"A=\xff\0\xfe=1\0";
    let values = Environment::from_block(block);
    assert_eq!(values.expose_block(), block);
    assert_eq!(values.names().collect::<Vec<_>>(), ["A"]);
}

#[test]
fn a_name_differs_when_it_is_missing_or_changed_but_not_when_it_is_extra() {
    let declared = Environment::from_iter([("SAME", "1"), ("MISSING", ""), ("CHANGED", "new")]);
    let held = Environment::from_iter([("SAME", "1"), ("CHANGED", "old"), ("EXTRA", "1")]);
    assert_eq!(declared.differing(&held).collect::<Vec<_>>(), ["CHANGED", "MISSING"]);
}

#[test]
fn the_latest_change_to_a_name_wins() {
    let mut values = Environment::from_iter([("A", "0"), ("A", "1"), ("B", "1"), ("C", "1")]);
    assert_eq!(values.set("A", Secret::new("2")), Some(Secret::new("1")));
    values.overlay(&Environment::from_iter([("B", "2"), ("D", "2")]));
    values.remove("C");
    assert_eq!(exposed(&values), [("A", "2"), ("B", "2"), ("D", "2")].into());
    assert!(!values.is_empty());
}
