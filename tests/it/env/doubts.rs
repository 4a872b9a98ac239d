//! What shells and dotenv libraries read differently is warned of, and nothing else is.

use loop_tmux::env::{Reason, parse};

fn read(line: &str) -> (String, Vec<Reason>) {
    let declared = parse(line.as_bytes()).unwrap();
    let reasons = declared.warnings.iter().map(|warning| warning.reason).collect();
    (super::exposed(&declared.values)["K"].into(), reasons)
}

#[test]
fn a_doubtful_unquoted_value_is_kept_whole_and_quotes_end_its_one_warning() {
    let table: [(Reason, &[&str]); 7] = [
        (Reason::NotExpanded, &["$USER", "x$_y", "$6$salt", "pa$$", "x$?", "${X#y}"]),
        (Reason::Backticks, &["`id`", "x`y"]),
        (Reason::TwoAssignments, &["1 L=2", "1\tL='2'", "1;L=2", "1 && export L="]),
        (Reason::EscapedApostrophe, &[r"o\'brien"]),
        (Reason::InnerQuotes, &["--name='x y'", "x\"\"", "o'brien", r#"["x"]"#]),
        (Reason::HashInValue, &["x#y", "#1", "x# y", "x#"]),
        (Reason::Tilde, &["~", "~root/bin", "/bin:~/bin"]),
    ];
    for (reason, values) in table {
        for &value in values {
            assert_eq!(read(&format!("K={value}")), (value.into(), vec![reason]));
            let quoted = match value.contains('\'') {
                true => format!("K=\"{}\"", value.replace('\\', r"\\")),
                false => format!("K='{value}'"),
            };
            assert_eq!(read(&quoted), (value.into(), vec![]));
        }
    }
}

#[test]
fn quotes_and_spaces_have_doubts_of_their_own() {
    let table = [
        ("K=\"one\n$TWO\"", "one\n$TWO", Reason::NotExpanded),
        ("K=\"at `date`\"", "at `date`", Reason::Backticks),
        (r#"K="o\'brien""#, r"o\'brien", Reason::EscapedApostrophe),
        (r"K='D:\'", r"D:\", Reason::EscapedApostrophe),
        ("K='x'#y", "x", Reason::HashAfterQuote),
        ("K= L=2", "L=2", Reason::TwoAssignments),
    ];
    for (line, value, reason) in table {
        assert_eq!(read(line), (value.into(), vec![reason]));
    }
}

#[test]
fn what_is_documented_or_read_alike_everywhere_never_warns() {
    let table = [
        ("K=9$", "9$"),
        ("K=x$/y$.z$%", "x$/y$.z$%"),
        ("K=\"$ 9\"", "$ 9"),
        ("K=x~y:~z", "x~y:~z"),
        ("K=\"~/x #y L=2 'z'\"", "~/x #y L=2 'z'"),
        ("K=user=me,role=admin", "user=me,role=admin"),
        ("K = QUI=", "QUI="),
        (r#"K="D:\\""#, r"D:\"),
        ("K=x # L=2, '$y' `z` ~#", "x"),
        ("K='x' #y", "x"),
        ("K= #y", ""),
    ];
    for (line, value) in table {
        assert_eq!(read(line), (value.into(), vec![]));
    }
}
