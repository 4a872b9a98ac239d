//! Properties of the grammar.

use loop_tmux::env::{Environment, parse};
use proptest::{collection, prelude::*, sample::select};

use crate::support::seeded;

/// Mostly the characters that mean something to the grammar.
const VALUE: &str = r#"([ \t\n\r"'\\#=$;nrt{(\u{a0}\u{feff}\u{2028}]|[^\x00\u{fffd}]){0,12}"#;

/// The plainest of the three forms that can carry the value, but no plainer than `form`.
fn written(value: &str, form: u8) -> String {
    let is_plain = value == value.trim() && !value.contains(['\n', '\r', '#', '"', '\'']);
    match form {
        0 if is_plain => value.into(),
        0 | 1 if !value.contains(['\'', '\r']) => format!("'{value}'"),
        _ => {
            let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\r', r"\r");
            format!("\"{}\"", escaped.replace('\t', r"\t").replace('\n', r"\n"))
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_map_written_as_an_env_file_reads_back(
        map in collection::btree_map("[a-z_][A-Z0-9_]{0,6}", (VALUE, 0..3u8), 0..6),
        prefix in select(&["", "export ", "  "]),
        end in select(&["\n", "\r\n", "\r", " # note\n"]),
        utf16: bool,
    ) {
        let line = |(name, (value, form)): (_, &(String, _))| {
            format!("{prefix}{name}={}{end}", written(value, *form))
        };
        let text: String = map.iter().map(line).collect();
        let bytes = if utf16 {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            text.into_bytes()
        };
        let declared = parse(&bytes).unwrap();
        let wanted: Environment = map.iter().map(|(name, (value, _))| (name, value)).collect();
        prop_assert_eq!(super::exposed(&declared.values), super::exposed(&wanted));
        prop_assert!(declared.is_complete());
    }
}
