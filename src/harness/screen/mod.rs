//! Reads what an agent's pane shows, since drafts and some dialogs leave no other trace.
//!
//! Both agents draw a marker in the first column of their prompt and indent all that follows it.
//! So text at the margin further down was written by another program, and the prompt is a dead one.

mod any_agent;
mod claude;
mod codex;
mod layout;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
pub use any_agent::any_agent;
pub use claude::{claude, claude_key_question};
pub use codex::codex;
pub use layout::Layout;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    EmptyPrompt,
    /// An empty prompt, with a task still running.
    Background,
    /// An empty prompt during a turn, or with a message that waits for one to end.
    Working,
    /// Input that is typed, pasted, in shell mode, stashed or attached.
    Draft,
    Dialog,
    /// Codex's prompt with no status line yet.
    Starting,
    /// A view of the agent that has no prompt, such as a pager. A draft may hide behind it.
    NoPrompt,
    Unknown,
}

/// A pane's visible rows. No `Debug`, `Display` or `Serialize`: a screen may show part of a key.
pub struct Screen {
    rows: Vec<Row>,
    cursor_row: Option<usize>,
}

impl Screen {
    /// `text` is the output of `capture-pane -p -e`. A cursor that is hidden has no row.
    pub fn new(text: &str, cursor_row: Option<usize>) -> Self {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        let mut pen = Pen::default();
        let rows = text.lines().map(|line| {
            line.bytes().for_each(|byte| parser.advance(&mut pen, byte));
            std::mem::take(&mut pen.row)
        });
        Self { rows: rows.collect(), cursor_row }
    }
}

#[derive(Default, Clone, Copy)]
struct Style {
    bold: bool,
    dim: bool,
    reverse: bool,
    coloured: bool,
}

#[derive(Default)]
struct Row {
    text: String,
    /// One for each character of `text`.
    styles: Vec<Style>,
}

impl Row {
    fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    fn is_indented(&self) -> bool {
        self.text.starts_with(' ') || self.is_blank()
    }

    fn is_rule(&self) -> bool {
        !self.is_blank() && self.text.trim_end().chars().all(|c| c == '─')
    }

    /// A rule that may hold a title, which in a narrow pane leaves only its last cell.
    fn is_titled_rule(&self) -> bool {
        self.is_rule() || self.text.trim_end().ends_with(" ─")
    }

    /// The style of each character that can be seen.
    fn ink(&self) -> impl Iterator<Item = Style> {
        self.cells().filter(|(c, _)| !c.is_whitespace()).map(|(_, style)| style)
    }

    /// The text, with spaces in place of what has another style.
    fn only(&self, wanted: fn(Style) -> bool) -> String {
        self.cells().map(|(c, style)| if wanted(style) { c } else { ' ' }).collect()
    }

    fn cells(&self) -> impl Iterator<Item = (char, Style)> {
        self.text.chars().zip(self.styles.iter().copied())
    }
}

/// The rows at the end that all pass `test`.
fn trailing(rows: &[Row], test: impl Fn(&Row) -> bool) -> &[Row] {
    &rows[rows.iter().rposition(|row| !test(row)).map_or(0, |last| last + 1)..]
}

/// The rows without those at the end that are blank or a rule.
fn trimmed(rows: &[Row]) -> &[Row] {
    &rows[..rows.len() - trailing(rows, |row| row.is_blank() || row.is_titled_rule()).len()]
}

fn last_paragraph(rows: &[Row]) -> &[Row] {
    trailing(trimmed(rows), |row| !row.is_blank())
}

/// The indented rows that end a view, where it names its keys.
fn key_hints(rows: &[Row]) -> &[Row] {
    trailing(last_paragraph(rows), Row::is_indented)
}

/// The words of these rows on one line, so that the pane's width does not matter.
fn unwrapped(rows: &[Row]) -> String {
    rows.iter().flat_map(|row| row.text.split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// What follows the number with which `text` begins.
fn after_number(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < text.len()).then_some(rest)
}

/// Draws one row at a time. Its style carries over, as it does in a capture.
#[derive(Default)]
struct Pen {
    row: Row,
    style: Style,
}

impl Perform for Pen {
    fn print(&mut self, c: char) {
        self.row.text.push(c);
        self.row.styles.push(self.style);
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.print(' ');
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _ignore: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let (style, mut params) = (&mut self.style, params.iter());
        while let Some(param) = params.next() {
            match param {
                [0] => *style = Style::default(),
                [1] => style.bold = true,
                [2] => style.dim = true,
                [7] => style.reverse = true,
                [22] => (style.bold, style.dim) = (false, false),
                [27] => style.reverse = false,
                [30..=38 | 90..=97, ..] => style.coloured = true,
                [39] => style.coloured = false,
                _ => {}
            }
            // The numbers of a colour, `5;N` or `2;R;G;B`, are not attributes.
            if let [38 | 48 | 58] = param {
                let last = if matches!(params.next(), Some([2])) { 2 } else { 0 };
                params.nth(last);
            }
        }
    }
}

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
