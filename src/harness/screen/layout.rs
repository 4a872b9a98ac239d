//! The screen of an agent that is described as data.

use serde::Deserialize;

use super::{
    any_agent::any_agent,
    rows::{Line, Screen, Shown, trailing, unwrapped},
};

/// More rows than this below a prompt mean that it is an old one.
const FOOTER_ROWS: usize = 4;
/// How far above its prompt an agent may show its mode or its tasks.
const HEADER_ROWS: usize = 2;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Border {
    /// Between the last two horizontal rules.
    Rules,
    /// To the right of the last vertical bar, whose last row names the model.
    Bar,
    /// On the last line, with the cursor.
    Line,
}

/// A `[harness.NAME.screen]` table. The keys are described in the reference.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layout {
    frame: Option<Border>,
    marks: Vec<String>,
    placeholders: Vec<String>,
    ready: Vec<String>,
    busy: Vec<String>,
    asking: Vec<String>,
    task: Vec<String>,
    own_dialogs: Vec<String>,
}

fn is_rule(row: &Line) -> bool {
    ["──", "▄▄", "▀▀"].iter().any(|rule| row.text.starts_with(rule))
}

impl Layout {
    pub fn is_boxed(&self) -> bool {
        matches!(self.frame, Some(Border::Rules | Border::Bar))
    }

    /// Whether it shows a dialog about this one agent, which says nothing of a new key or program.
    pub fn shows_own_dialog(&self, screen: &Screen) -> bool {
        self.own_dialogs.iter().any(|sign| screen.shows(sign))
    }

    /// In a mark, a first `*` stands for any words in lower case.
    fn unmarked<'a>(&self, text: &'a str) -> Option<&'a str> {
        let is_word = |c: char| c.is_ascii_lowercase() || "- ".contains(c);
        self.marks.iter().find_map(|mark| {
            match mark.strip_prefix('*').filter(|end| !end.is_empty()) {
                Some(end) => text.trim_start_matches(is_word).strip_prefix(end),
                None => text.strip_prefix(mark),
            }
        })
    }

    /// The text from just above a live prompt down.
    pub fn around_prompt(&self, screen: &Screen) -> Option<String> {
        let rows = screen.filled();
        let (start, _) = self.prompt(rows, screen.cursor_row)?;
        Some(
            rows[start.saturating_sub(HEADER_ROWS)..]
                .iter()
                .flat_map(|row| [&row.text, "\n"])
                .collect(),
        )
    }

    pub fn read(&self, screen: &Screen) -> Shown {
        let rows = screen.filled();
        let has_task = |text: String| self.task.iter().any(|sign| text.contains(sign));
        let shows = |signs: &[String], rows: &[Line]| {
            let text = unwrapped(rows);
            signs.iter().any(|sign| text.contains(sign))
        };
        let prompt = self.prompt(rows, screen.cursor_row);
        // The conversation may quote any of these signs, so only the rows around the prompt count.
        let around =
            &rows[prompt.as_ref().map_or(rows.len().saturating_sub(12), |(start, _)| *start)..];
        match prompt {
            _ if shows(&self.asking, around) => Shown::Dialog,
            None => any_agent(screen),
            Some(_) if !self.is_boxed() && any_agent(screen) == Shown::Dialog => Shown::Dialog,
            Some((_, input))
                if !input.is_empty()
                    && !self.placeholders.iter().any(|text| input.starts_with(text)) =>
            {
                Shown::Draft
            }
            _ if shows(&self.busy, around) => Shown::Working,
            _ if self.around_prompt(screen).is_some_and(has_task) => Shown::Background,
            _ if self.ready.is_empty() || shows(&self.ready, around) => Shown::EmptyPrompt,
            _ => Shown::Unknown,
        }
    }

    /// The first row of a live prompt's frame, and what it holds.
    fn prompt(&self, rows: &[Line], cursor_row: Option<usize>) -> Option<(usize, String)> {
        let is_barred = |row: &Line| row.text.trim_start().starts_with('┃');
        let (start, end, input) = match self.frame? {
            Border::Rules => {
                let end = rows.iter().rposition(is_rule)?;
                let start = rows[..end].iter().rposition(is_rule)?;
                (start, end, unwrapped(&rows[start + 1..end]))
            }
            Border::Bar => {
                let end = rows.iter().rposition(is_barred)?;
                let bar = trailing(&rows[..end], is_barred);
                // A sidebar may stand far to the right of it.
                let text = bar.iter().filter_map(|row| {
                    row.text.trim_start().trim_start_matches('┃').split("      ").next()
                });
                // A dialog takes the cursor away.
                if !cursor_row.is_some_and(|y| (end - bar.len()..end).contains(&y)) {
                    return None;
                }
                (end - bar.len(), end + 1, text.collect::<String>().trim().to_owned())
            }
            Border::Line => {
                // A long draft goes on in further rows.
                let block = trailing(rows, |row| !is_rule(row) && !row.is_blank());
                let start = rows.len() - block.len()
                    + block.iter().rposition(|row| self.unmarked(&row.text).is_some())?;
                let input = self.unmarked(&rows[start].text)?.trim().to_owned()
                    + &unwrapped(&rows[start + 1..]);
                return cursor_row
                    .is_some_and(|y| (start..rows.len()).contains(&y))
                    .then_some((start, input));
            }
        };
        let unmarked = self.unmarked(&input).unwrap_or(&input);
        let is_live =
            rows.iter().skip(end + 1).filter(|row| !row.is_blank()).count() <= FOOTER_ROWS;
        is_live.then(|| (start, unmarked.trim_matches([' ', '\u{200b}']).to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::{super::tests::captures, *};
    use crate::harness::Harnesses;

    #[test]
    fn each_capture_of_a_shipped_agent_reads_as_what_it_shows() {
        let harnesses = Harnesses::new(&Default::default());
        for agent in ["gemini", "opencode", "copilot", "qwen", "pi", "aider"] {
            for (name, screen) in captures(agent) {
                let expected = match (agent, &*name) {
                    (_, "typed") => Shown::Draft,
                    ("opencode", "answer") | ("aider", "turn") => Shown::Unknown,
                    ("opencode" | "copilot" | "pi", "turn") => Shown::Working,
                    _ => Shown::EmptyPrompt,
                };
                assert_eq!(
                    harnesses.get(agent).unwrap().read_screen(&screen),
                    expected,
                    "{agent}/{name}"
                );
            }
        }
    }
}
