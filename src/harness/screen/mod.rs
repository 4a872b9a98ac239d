//! Reads what an agent's pane shows, since drafts and some dialogs leave no other trace.
//!
//! Both agents draw a marker in the first column of their prompt and indent all that follows it.
//! So text at the margin further down was written by another program, and the prompt is a dead one.

mod any_agent;
mod claude;
mod codex;
mod layout;
mod rows;

pub use claude::{claude, claude_footer, claude_key_question};
pub use codex::codex;
pub use layout::Layout;
pub use rows::{Screen, Shown};

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use proptest::prelude::*;

    use super::*;

    /// Every capture of an agent, with its file's name.
    pub fn captures(agent: &str) -> Vec<(String, Screen)> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/screens").join(agent);
        let read = |entry: fs::DirEntry| {
            let file = fs::read_to_string(entry.path()).unwrap();
            let (cursor, text) = file.split_once('\n').unwrap();
            let cursor = cursor.split_once(' ').map(|(_, y)| y.parse().unwrap());
            (entry.file_name().into_string().unwrap(), Screen::new(text, cursor))
        };
        fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap())).collect()
    }

    /// Asserts that the table names each of an agent's captures, under what it reads as.
    pub fn assert_reads(agent: &str, read: fn(&Screen) -> Shown, table: &[(Shown, &str)]) {
        let mut expected: Vec<_> = table
            .iter()
            .flat_map(|(shown, names)| names.split_whitespace().map(|name| (name, *shown)))
            .collect();
        for (name, screen) in captures(agent) {
            let row = expected.iter().position(|(listed, _)| *listed == name);
            assert_eq!(Some(read(&screen)), row.map(|row| expected.remove(row).1), "{name}");
        }
        assert_eq!(expected, [], "these have no capture");
    }

    #[test]
    fn lines_have_no_escape_sequences() {
        let text = "\x1b[1ma\x1b[0m \x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\n\n❯\tb\n";
        assert_eq!(
            Screen::new(text, None).rows.into_iter().map(|row| row.text).collect::<Vec<_>>(),
            ["a link", "", "❯ b"]
        );
    }

    #[test]
    fn attributes_carry_over_rows_and_colours_set_none() {
        let text = "\x1b[2ma\nb\x1b[22mc\x1b[38;5;2md\x1b[48;2;2;2;2me\x1b[38:5:2;2mf\x1b[mg";
        assert_eq!(Screen::new(text, None).rows[1].only(|style| style.dim), "b   f ");
    }

    #[test]
    fn other_programs_are_unknown() {
        for text in [
            "",
            "\n\n\n",
            "ready 123\n\n",
            "$ ls\nnotes\n$ ",
            "~/app\n❯ ",
            "────────\n❯ ls",
            "\x1b[1m›\x1b[0m ls\n\n",
            "  press esc to cancel\n~\n~\n\"notes\" 1L, 22B",
            "────\n❯\u{a0}\n────\n  ? for shortcuts\n$ ",
        ] {
            for cursor in [None, Some(0), Some(text.lines().count().saturating_sub(1))] {
                let screen = Screen::new(text, cursor);
                let read = (claude(&screen), codex(&screen), claude_key_question(&screen));
                assert_eq!(read, (Shown::Unknown, Shown::Unknown, None), "{text:?} {cursor:?}");
            }
        }
    }

    #[test]
    fn neither_agent_has_a_prompt_on_the_screen_of_the_other() {
        for (other, read) in [("codex", claude as fn(&Screen) -> Shown), ("claude", codex)] {
            for (name, screen) in captures(other) {
                assert!(matches!(read(&screen), Shown::Unknown | Shown::Dialog), "{other}/{name}");
            }
        }
    }

    proptest! {
        #[test]
        fn no_text_causes_a_panic(
            text in "(\n|\n─\n|\n❯\u{a0}|\n\x1b\\[1m›|[ !❯─1\x1b]|\x1b[\\[\\]][0-9;:]{0,80}m?|.){0,30}",
            cursor in proptest::option::of(0..20usize),
        ) {
            let screen = Screen::new(&text, cursor);
            let _ = (claude(&screen), codex(&screen), claude_key_question(&screen));
        }
    }
}
