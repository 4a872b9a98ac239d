//! JSON sources, and sops files given by mistake.

use loop_tmux::env::{MAX_ASSIGNMENT, Reason, parse};
use proptest::{collection, prelude::*};

use super::exposed;
use crate::support::seeded;

#[test]
fn numbers_and_booleans_keep_their_spelling() {
    for spelling in ["0", "-0", "1.10", "1E+3", "1e999", "123456789012345678901234567890", "true"] {
        let text = format!("\u{feff}\r\n{{\"A\":{spelling},\"B\" : {spelling}}}\r\n");
        let declared = parse(text.as_bytes()).unwrap();
        assert_eq!(exposed(&declared.values), [("A", spelling), ("B", spelling)].into());
    }
}

#[test]
fn a_bad_member_is_refused_at_its_line_and_never_quoted() {
    let long = format!(r#""A": "{}"}}"#, "x".repeat(MAX_ASSIGNMENT));
    let table = [
        (r#""A": {"hunter2": 1}}"#, Reason::Nested),
        (r#""A": ["hunter2"]}"#, Reason::Nested),
        (r#""hunter2": null}"#, Reason::Null),
        (r#""hunter2-x": 1}"#, Reason::BadName),
        (r#""": "hunter2"}"#, Reason::BadName),
        (r#""A": "hunter2\u0000"}"#, Reason::Nul),
        (r#""A": "hunter2\ud800"}"#, Reason::BrokenJson),
        (r#""A": "C:\hunter2"}"#, Reason::BrokenJson),
        (r#""A": hunter2}"#, Reason::BrokenJson),
        (r#""A": 007}"#, Reason::BrokenJson),
        (r#""A": 1,5}"#, Reason::BrokenJson),
        (r#""A" "hunter2"}"#, Reason::BrokenJson),
        (r#""A": "hunter2""#, Reason::BrokenJson),
        (r#""A": "hunter2"#, Reason::BrokenJson),
        ("}", Reason::BrokenJson),
        (r#""A": 1} {"B": "hunter2"}"#, Reason::NotOneObject),
        (&long, Reason::TooLong),
    ];
    for (rest, reason) in table {
        let error = parse(format!("{{\r\n\"FIRST\": 1,\n{rest}\n\n").as_bytes()).unwrap_err();
        assert_eq!((error.line, error.reason), (3, reason), "{rest}");
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
}

#[test]
fn wrapped_json_is_refused_but_an_ini_section_is_only_skipped() {
    for text in ["[\n{\"A\": 1}]", "// keys\n{\"A\": 1}", "```json\n{\"A\": 1}\n```"] {
        assert_eq!(parse(text.as_bytes()).unwrap_err().reason, Reason::NotOneObject);
    }
    assert_eq!(exposed(&parse(b"[default]\nA=1").unwrap().values), [("A", "1")].into());
}

#[test]
fn the_warnings_that_are_not_about_spelling_are_those_of_an_env_file() {
    let declared = parse(b"{\"TMUX\": 1,\n\"A\": \"op://x\",\n\"A\": \"$B `c` #d\"}").unwrap();
    let warnings: Vec<_> = declared.warnings.iter().map(|w| (w.line, w.reason)).collect();
    assert_eq!(warnings, [(1, Reason::Reserved), (2, Reason::Unresolved), (3, Reason::Duplicate)]);
    assert_eq!(exposed(&declared.values), [("A", "$B `c` #d")].into());
}

#[test]
fn an_encrypted_sops_file_is_named_as_such_unless_it_is_a_value() {
    let formats = [
        "A: @\nsops:\n    mac: @\n",
        "{\"A\": [\"@\"],\n\"sops\": {\n\t\t\"mac\": \"@\"}}",
        "A=@\nsops_lastmodified=x\nsops_mac=@\n",
        "[sops]\nlastmodified = x\nmac          = @\n",
    ];
    for format in formats {
        let file = format.replace('@', "ENC[AES256_GCM,data:eA==,type:str]");
        let error = parse(file.as_bytes()).unwrap_err();
        assert_eq!((error.line, error.reason), (3, Reason::Encrypted), "{format}");
        assert!(parse(format!("FILE='{file}'").as_bytes()).is_ok());
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_map_written_as_json_reads_back(
        map in collection::btree_map(
            "[a-z_][A-Z0-9_]{0,6}",
            r#"([ \t\n\r"'\\#$`{},:]|[^\x00\u{fffd}]){0,12}"#,
            0..6,
        ),
    ) {
        for text in [serde_json::to_vec(&map), serde_json::to_vec_pretty(&map)] {
            let declared = parse(&text.unwrap()).unwrap();
            prop_assert_eq!(declared.values, map.iter().collect());
            prop_assert_eq!(declared.warnings, []);
        }
    }
}
