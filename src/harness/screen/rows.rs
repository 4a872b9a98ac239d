//! A pane's rows, with as much of their style as tells a prompt from other text.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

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
    pub(super) rows: Vec<Line>,
    pub(super) cursor_row: Option<usize>,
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

    pub fn shows(&self, text: &str) -> bool {
        unwrapped(&self.rows).contains(text)
    }

    /// Without the blank rows at the end.
    pub(super) fn filled(&self) -> &[Line] {
        &self.rows[..self.rows.len() - trailing(&self.rows, Line::is_blank).len()]
    }
}

#[derive(Default, Clone, Copy)]
pub(super) struct Style {
    pub(super) bold: bool,
    pub(super) dim: bool,
    pub(super) reverse: bool,
    pub(super) coloured: bool,
}

#[derive(Default)]
pub(super) struct Line {
    pub(super) text: String,
    /// One for each character of `text`.
    styles: Vec<Style>,
}

impl Line {
    pub(super) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub(super) fn is_indented(&self) -> bool {
        self.text.starts_with(' ') || self.is_blank()
    }

    pub(super) fn is_rule(&self) -> bool {
        !self.is_blank() && self.text.trim_end().chars().all(|c| c == '─')
    }

    /// A rule that may hold a title, which in a narrow pane leaves only its last cell.
    pub(super) fn is_titled_rule(&self) -> bool {
        self.is_rule() || self.text.trim_end().ends_with(" ─")
    }

    /// The style of each character that can be seen.
    pub(super) fn ink(&self) -> impl Iterator<Item = Style> {
        self.cells().filter(|(c, _)| !c.is_whitespace()).map(|(_, style)| style)
    }

    /// The text, with spaces in place of what has another style.
    pub(super) fn only(&self, wanted: fn(Style) -> bool) -> String {
        self.cells().map(|(c, style)| if wanted(style) { c } else { ' ' }).collect()
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = (char, Style)> {
        self.text.chars().zip(self.styles.iter().copied())
    }
}

/// The rows at the end that all pass `test`.
pub(super) fn trailing(rows: &[Line], test: impl Fn(&Line) -> bool) -> &[Line] {
    &rows[rows.iter().rposition(|row| !test(row)).map_or(0, |last| last + 1)..]
}

/// The rows without those at the end that are blank or a rule.
pub(super) fn trimmed(rows: &[Line]) -> &[Line] {
    &rows[..rows.len() - trailing(rows, |row| row.is_blank() || row.is_titled_rule()).len()]
}

pub(super) fn last_paragraph(rows: &[Line]) -> &[Line] {
    trailing(trimmed(rows), |row| !row.is_blank())
}

/// The indented rows that end a view, where it names its keys.
pub(super) fn key_hints(rows: &[Line]) -> &[Line] {
    trailing(last_paragraph(rows), Line::is_indented)
}

/// The words of these rows on one line, so that the pane's width does not matter.
pub(super) fn unwrapped(rows: &[Line]) -> String {
    rows.iter().flat_map(|row| row.text.split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// What follows the number with which `text` begins.
pub(super) fn after_number(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < text.len()).then_some(rest)
}

/// Draws one row at a time. Its style carries over, as it does in a capture.
#[derive(Default)]
struct Pen {
    row: Line,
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
