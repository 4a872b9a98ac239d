//! A bad line gets its number and a fixed reason, and is never quoted.

use loop_tmux::env::{MAX_ASSIGNMENT, RESERVED, Reason, is_name, parse};

/// Four lines, with every kind of line end.
const PREAMBLE: &[u8] = b"# comment\r\nFIRST='one\ntwo'\r\r";

#[test]
fn a_value_that_would_arrive_damaged_is_refused_at_the_line_where_it_begins() {
    let table: [(&[u8], Reason); 7] = [
        (b"A=\"hunter2\nB=2\n", Reason::UnclosedQuote),
        (b"A=\"hunter2\\", Reason::UnclosedQuote),
        (b"A='hunter2\n'x\n", Reason::TextAfterQuote),
        (b"A='hunter2'; B=2\n", Reason::TextAfterQuote),
        (b"A=-----BEGIN hunter2-----\n", Reason::UnquotedBlock),
        (b"A=hunter2\0\n", Reason::Nul),
        (b"A=hunter2\xff\n", Reason::NotText),
    ];
    for (line, reason) in table {
        let error = parse(&[PREAMBLE, line].concat()).unwrap_err();
        assert_eq!((error.line, error.reason), (5, reason));
        assert!(error.to_string().starts_with("line 5: "));
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
}

#[test]
fn a_doubtful_line_is_warned_of_and_only_a_skipped_one_makes_the_file_incomplete() {
    let table = [
        ("hunter2", Reason::NoAssignment),
        ("=hunter2", Reason::NoAssignment),
        ("set A=hunter2", Reason::NoAssignment),
        ("FIRST=hunter2", Reason::Duplicate),
        ("TMUX=hunter2", Reason::Reserved),
        ("A=${hunter2}", Reason::NotExpanded),
        ("A=\"$(hunter2)\"", Reason::NotExpanded),
        ("A=op://hunter2", Reason::Unresolved),
        ("A='ENC[hunter2]'", Reason::Unresolved),
        ("A=encrypted:hunter2", Reason::Unresolved),
        ("A= “hunter2”", Reason::TypographicQuotes),
    ];
    for (line, reason) in table {
        let declared = parse(&[PREAMBLE, line.as_bytes()].concat()).unwrap();
        let [warning] = &declared.warnings[..] else { panic!("{line}: {declared:?}") };
        assert_eq!((warning.line, warning.reason), (5, reason));
        assert_eq!(declared.is_complete(), reason != Reason::NoAssignment);
        assert!(!format!("{warning} {declared:?}").contains("hunter2"));
    }
}

#[test]
fn a_reserved_name_is_never_declared() {
    for name in RESERVED {
        assert!(parse(format!("{name}=x").as_bytes()).unwrap().values.is_empty(), "{name}");
    }
}

#[test]
fn the_longest_assignment_is_the_longest_that_linux_passes_on() {
    let file = |length: usize| format!("NAME={}", "x".repeat(length - "NAME=".len()));
    let spawn = |assignment: String| {
        let value = &assignment["NAME=".len()..];
        std::process::Command::new("/bin/sh").args(["-c", ":"]).env("NAME", value).status()
    };
    assert!(parse(file(MAX_ASSIGNMENT).as_bytes()).is_ok());
    assert!(spawn(file(MAX_ASSIGNMENT)).is_ok());
    assert_eq!(parse(file(MAX_ASSIGNMENT + 1).as_bytes()).unwrap_err().reason, Reason::TooLong);
}

#[test]
fn a_key_on_one_line_needs_no_quotes() {
    let declared = parse(b"A=-----BEGIN X-----QUJD-----END X-----").unwrap();
    assert_eq!(super::exposed(&declared.values)["A"], "-----BEGIN X-----QUJD-----END X-----");
}

#[test]
fn files_joined_with_their_byte_order_marks_read_as_one() {
    let declared = parse("\u{feff}A=1\n\u{feff}# two\n\u{feff}B=2\n".as_bytes()).unwrap();
    assert_eq!(super::exposed(&declared.values), [("A", "1"), ("B", "2")].into());
    assert_eq!(declared.warnings, []);
}

#[test]
fn a_name_is_what_a_shell_would_accept() {
    assert!(["A", "_", "a_1"].into_iter().all(is_name));
    assert!(!["", "1A", "A-B", "A B", "É"].into_iter().any(is_name));
}
