//! Codex's screen.

use super::rows::{Line, Screen, Shown, after_number, key_hints, last_paragraph, unwrapped};

pub fn codex(screen: &Screen) -> Shown {
    // A search of the history leaves the prompt in place, and takes the keys.
    if unwrapped(key_hints(&screen.rows)).contains("reverse-i-search:") {
        return Shown::Dialog;
    }
    prompt(screen).unwrap_or_else(|| view(screen))
}

/// What the prompt holds, if there is a live one.
fn prompt(screen: &Screen) -> Option<Shown> {
    let start = screen.rows.iter().rposition(is_marked)?;
    let (above, row, below) =
        (&screen.rows[..start], &screen.rows[start], &screen.rows[start + 1..]);
    // NO_COLOR draws no rules.
    let rule = below.iter().position(Line::is_rule);
    let footer = &below[rule.map_or(0, |rule| rule + 1)..];
    let input = &below[..rule.unwrap_or(below.len())];
    let is_framed = rule.is_some() && above.last().is_some_and(Line::is_rule);
    let has_focus = screen
        .cursor_row
        .map_or(is_framed, |y| y >= start && rule.is_none_or(|rule| y <= start + rule));
    // A shell's prompt may be a bold `›` too, but has nothing below it.
    let is_alone = below.iter().all(Line::is_blank) && !above.last().is_some_and(Line::is_rule);
    if !has_focus || is_alone || !input.iter().chain(footer).all(Line::is_indented) {
        return None;
    }

    // Any input takes the placeholder away. A dim arrow far to the right marks a scrolled draft.
    let has_placeholder = row.cells().nth(2).is_some_and(|(c, _)| c != ' ')
        && row.ink().skip(1).all(|style| style.dim);
    let is_bare = row.ink().count() == 1 && rule == Some(0);
    let is_empty = row.text.starts_with('›') && (has_placeholder || is_bare);
    // The conversation may end right above the prompt, but its text is not dim.
    let notes: Vec<_> = last_paragraph(above).iter().map(|row| row.only(|s| s.dim)).collect();
    Some(if !is_empty {
        Shown::Draft
    } else if notes.iter().any(|note| note.starts_with("  ↳ ")) {
        Shown::Working
    } else if notes.iter().any(|note| counts_terminals(note)) {
        Shown::Background
    } else if lacks_status(footer) {
        Shown::Starting
    } else {
        Shown::EmptyPrompt
    })
}

/// An earlier message has a dim marker, and a dialog's choice mostly a reversed one.
fn is_marked(row: &Line) -> bool {
    row.only(|style| style.bold && !style.dim && !style.reverse).starts_with(['›', '!'])
}

/// The count has a row of its own, or during a turn follows the timer.
fn counts_terminals(note: &str) -> bool {
    let mut counted = note.split('·').filter_map(|part| after_number(part.trim_start()));
    counted.any(|what| what.starts_with(" background"))
}

/// With the status line turned off, a ready agent shows the share of its context that is left.
fn lacks_status(footer: &[Line]) -> bool {
    let text = unwrapped(footer);
    text.starts_with("? for shortcuts") && !text.contains('%')
}

/// What is shown in place of a prompt.
fn view(screen: &Screen) -> Shown {
    let hints = key_hints(&screen.rows);
    let keys: Vec<_> = hints.iter().map(|row| row.only(|style| style.bold)).collect();
    let names = |key| keys.iter().flat_map(|row| row.split_whitespace()).any(|word| word == key);
    if names("q") && unwrapped(hints).contains("to scroll") {
        Shown::NoPrompt
    } else if names("enter") || names("esc") {
        Shown::Dialog
    } else {
        Shown::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::{super::tests::assert_reads, *};

    #[test]
    fn each_capture_reads_as_what_it_shows() {
        let table = [
            (
                Shown::EmptyPrompt,
                "fresh fresh-30x24 fresh-50x24 fresh-80x6 history turn shortcuts plain
                 plain-history inline inline-history inline-second status-custom status-none",
            ),
            (Shown::Background, "background background-30x24 background-80x6 background-turn"),
            (
                Shown::Draft,
                "typed typed-home typed-30x24 typed-rule one-home newline first-empty
                 first-empty-up tall pasted image slash shell plain-typed plain-newline
                 plain-first-empty",
            ),
            (Shown::Working, "queued queued-tab queued-tab-30x24"),
            (
                Shown::Dialog,
                "permission permission-30x24 permission-80x6 model plain-model resume search
                 trust update update-30x24",
            ),
            (Shown::Starting, "starting plain-starting"),
            (Shown::NoPrompt, "inline-transcript"),
            (Shown::Unknown, "dead inline-dead"),
        ];
        assert_reads("codex", codex, &table);
    }

    #[test]
    fn a_draft_is_seen_while_a_redraw_hides_the_cursor() {
        let screen = Screen::new("────\n\x1b[1m›\x1b[0m half\n────\n  model · ~/app", None);
        assert_eq!(codex(&screen), Shown::Draft);
    }

    #[test]
    fn the_arrow_of_a_scrolled_draft_is_no_placeholder() {
        let screen = Screen::new("\x1b[1m›\x1b[0;2m        ↑\x1b[0m\n  half", Some(1));
        assert_eq!(codex(&screen), Shown::Draft);
    }

    #[test]
    fn an_answer_that_speaks_of_tasks_is_not_one() {
        let text = "• Done:\n  ↳ tests\n  1 background terminal running\n\n\
                    \x1b[1m›\x1b[0;2m Ask\x1b[0m\n\n  model · ~/app";
        assert_eq!(codex(&Screen::new(text, Some(4))), Shown::EmptyPrompt);
    }
}
