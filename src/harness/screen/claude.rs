//! Claude Code's screen.

use super::rows::{
    Line, Screen, Shown, after_number, key_hints, last_paragraph, trailing, trimmed, unwrapped,
};

/// Earlier messages and a dialog's choice have a plain space instead.
const MARKER: &str = "❯\u{a0}";
const SHELL_MARKER: &str = "!\u{a0}";

pub fn claude(screen: &Screen) -> Shown {
    Prompt::find(screen).map_or_else(|| view(screen), |prompt| prompt.shown())
}

pub fn claude_footer(screen: &Screen) -> Option<String> {
    Some(Prompt::find(screen)?.footer.iter().flat_map(|row| [&row.text, "\n"]).collect())
}

/// At the question about a new API key, and at no other, whether "Yes" is the selected choice.
pub fn claude_key_question(screen: &Screen) -> Option<bool> {
    if claude(screen) != Shown::Dialog {
        return None;
    }
    // All that follows the question must match, since another dialog could quote it.
    let text = unwrapped(last_block(screen)).to_lowercase();
    let (_, rest) = text.rsplit_once("do you want to use this api key? ")?;
    // A short pane shows only the selected choice.
    match rest.strip_suffix(" enter to confirm · esc to cancel")? {
        "❯ yes no (recommended)" | "❯ yes" => Some(true),
        "yes ❯ no (recommended)" | "❯ no (recommended)" => Some(false),
        _ => None,
    }
}

/// The screen, cut at the prompt's rules. A short pane may lack either rule.
struct Prompt<'a> {
    above: &'a [Line],
    /// Never empty: it begins with the marker's row.
    input: &'a [Line],
    footer: &'a [Line],
    coloured: bool,
}

impl<'a> Prompt<'a> {
    fn find(screen: &'a Screen) -> Option<Self> {
        let rows = &screen.rows[..];
        let is_marked = |row: &Line| [MARKER, SHELL_MARKER].iter().any(|m| row.text.starts_with(m));
        let start = rows.iter().rposition(is_marked)?;
        let end = (start + 1..rows.len()).find(|&y| !rows[y].is_indented()).unwrap_or(rows.len());
        let (above, upper) = rows[..start].split_at(start.saturating_sub(1));
        let (lower, footer) = rows[end..].split_at(usize::from(end < rows.len()));
        let rules = || upper.iter().chain(lower);
        let coloured = rules().flat_map(Line::ink).any(|style| style.coloured);
        let is_live = upper.iter().all(Line::is_titled_rule)
            && lower.iter().all(Line::is_rule)
            && rules().next().is_some()
            && footer.iter().all(Line::is_indented)
            && screen.cursor_row.is_none_or(|y| (start..end).contains(&y));
        is_live.then_some(Self { above, input: &rows[start..end], footer, coloured })
    }

    fn shown(&self) -> Shown {
        if (self.has_input() && !self.offers_queue()) || self.has_stash() {
            Shown::Draft
        } else if unwrapped(self.footer).contains("enter to view") {
            // The focus is on the footer, which would take the Enter of a message.
            Shown::Dialog
        } else if self.has_queue() {
            Shown::Working
        } else if self.has_task() {
            Shown::Background
        } else {
            Shown::EmptyPrompt
        }
    }

    fn has_input(&self) -> bool {
        let Some(text) = self.input[0].text.strip_prefix(MARKER) else { return true };
        let ink: Vec<_> = self.input.iter().flat_map(Line::ink).skip(1).collect();
        let Some((first, rest)) = ink.split_first() else { return self.input.len() > 1 };
        // The cursor covers a placeholder's first cell. NO_COLOR leaves only its form to go by.
        let is_dim = rest.iter().all(|style| style.dim)
            && (first.dim || (first.reverse && !rest.is_empty()));
        let is_example = !self.coloured
            && first.reverse
            && self.input.len() == 1
            && text.starts_with("Try \"")
            && text.trim_end().ends_with(['"', '…']);
        !is_dim && !is_example
    }

    /// The note is above the prompt on the alternate screen, and else below it.
    fn has_stash(&self) -> bool {
        let mut notes = self.above.last().into_iter().chain(self.footer);
        notes.any(|row| row.is_indented() && row.text.trim_end().ends_with("draft stashed"))
    }

    /// The placeholder while a message is queued. Under NO_COLOR it looks like a draft.
    fn offers_queue(&self) -> bool {
        unwrapped(self.input).starts_with("❯ Press up to edit")
    }

    fn has_queue(&self) -> bool {
        let unanswered = trailing(self.above, |row| !row.text.starts_with(['●', '⏺', '─']));
        self.offers_queue() || unwrapped(unanswered).contains("⎿ Queued ·")
    }

    fn has_task(&self) -> bool {
        // A turn's closing line may be out of date, so it counts only where no footer fits.
        if self.footer.is_empty() {
            return unwrapped(last_paragraph(self.above)).contains(" still running");
        }
        // Only the mode's row counts, since a custom status line can say anything.
        let modes = self.footer.iter().filter(|row| row.text.trim_start().starts_with(['⏸', '⏵']));
        modes.flat_map(|row| row.text.split(" · ")).any(|part| {
            part.starts_with("↓ to manage")
                || after_number(part).is_some_and(|what| what.starts_with(" shell"))
        })
    }
}

/// What is shown in place of a prompt.
fn view(screen: &Screen) -> Shown {
    let hints = unwrapped(key_hints(&screen.rows)).to_lowercase();
    let names = |words: &[&str]| words.iter().any(|word| hints.contains(word));
    let choice =
        last_block(screen).iter().rev().find_map(|row| row.text.trim_start().strip_prefix("❯ "));
    let is_numbered = choice.and_then(after_number).is_some_and(|rest| rest.starts_with(". "));
    let has_keys = names(&["esc to ", "enter to "]) && !names(&["esc to interrupt"]);
    // The list of agents has a field like the prompt, but text there starts another conversation.
    if names(&["showing detailed", "enter to return"]) {
        Shown::NoPrompt
    } else if (has_keys && choice.is_some())
        || (screen.cursor_row.is_none() && (has_keys || is_numbered))
    {
        Shown::Dialog
    } else {
        Shown::Unknown
    }
}

/// The indented rows that end the screen: a dialog, if one is open.
fn last_block(screen: &Screen) -> &[Line] {
    trailing(trimmed(&screen.rows), Line::is_indented)
}

#[cfg(test)]
mod tests {
    use super::{
        super::tests::{assert_reads, captures},
        *,
    };

    #[test]
    fn each_capture_reads_as_what_it_shows() {
        let table = [
            (
                Shown::EmptyPrompt,
                "fresh fresh-30x24 fresh-50x24 fresh-80x6 history turn shortcuts placeholder
                 placeholder-30x24 plain plain-placeholder plain-history inline inline-history
                 inline-second named-30x24",
            ),
            (Shown::Background, "background background-30x24 background-80x6"),
            (
                Shown::Draft,
                "typed typed-home typed-80x6 one one-home newline first-empty first-empty-up
                 first-empty-80x6 pasted slash inline-slash shell stashed stashed-30x24
                 inline-stashed plain-typed",
            ),
            (Shown::Working, "queued queued-30x24 plain-queued"),
            (
                Shown::Dialog,
                "permission permission-30x24 permission-80x6 inline-permission model inline-model
                 plain-model config help resume search trust mcp key key-yes key-30x24 key-80x6
                 key-plain background-selected",
            ),
            (Shown::NoPrompt, "transcript transcript-30x24 inline-transcript agents"),
            (Shown::Unknown, "inline-dead inline-ended"),
        ];
        assert_reads("claude", claude, &table);
    }

    #[test]
    fn only_the_question_about_a_key_is_taken_for_it() {
        for (name, screen) in captures("claude") {
            let expected = name.starts_with("key").then_some(name == "key-yes");
            assert_eq!(claude_key_question(&screen), expected, "{name}");
        }
        let quoted = "  Do you want to use this API key?\n  ❯ Yes\n    No (recommended)\n\n  \
                      ❯ Use this MCP server\n\n  enter to confirm · esc to cancel";
        assert_eq!(claude_key_question(&Screen::new(quoted, None)), None);
    }

    #[test]
    fn a_placeholder_is_told_from_text_that_resembles_it() {
        for (colour, input, expected) in [
            (37, "\x1b[7mr\x1b[0;2mun the tests", Shown::EmptyPrompt),
            (37, "\x1b[2mrun the tests", Shown::EmptyPrompt),
            (37, "r\x1b[2mun the tests", Shown::Draft),
            (37, "\x1b[7mT\x1b[0mry \"this\"", Shown::Draft),
            (39, "\x1b[7mT\x1b[0mry \"how does th…", Shown::EmptyPrompt),
            (39, "\x1b[7mT\x1b[0mry \"this\" first", Shown::Draft),
            (39, "Try \"this\"\x1b[7m ", Shown::Draft),
            (37, "\n  ────\n  ❯\u{a0}", Shown::Draft),
        ] {
            let rule = format!("\x1b[0;{colour}m────\x1b[0m");
            let screen = Screen::new(&format!("{rule}\n❯\u{a0}{input}\n{rule}"), None);
            assert_eq!(claude(&screen), expected, "{input:?}");
        }
    }
}
