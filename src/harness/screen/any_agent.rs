//! What can be told from the screen of an agent whose layout is not known: only an open question.

use super::rows::{Screen, Shown, after_number, trimmed};

/// A dialog is at the end of the screen. Further up, a numbered list is part of the conversation.
const ROWS: usize = 16;
const POINTERS: [char; 4] = ['❯', '›', '●', '▶'];
const YES_OR_NO: [&str; 4] = ["(y/n)", "[y/n]", "[yes]", "[no]"];

pub fn any_agent(screen: &Screen) -> Shown {
    let rows: Vec<_> =
        trimmed(&screen.rows).iter().rev().take(ROWS).map(|row| row.text.trim()).collect();
    // An answer may begin with a bullet too, but it has no box around it and no keys below it.
    let has_hint = rows.iter().take(2).any(|row| row.to_lowercase().contains("enter to "));
    let is_chosen = |row: &&str| {
        let inner = row.trim_start_matches(['│', '┃', ' ']);
        inner.strip_prefix(POINTERS).is_some_and(|choice| {
            let is_numbered =
                after_number(choice.trim_start()).is_some_and(|rest| rest.starts_with(". "));
            if is_numbered {
                has_hint || inner != *row
            } else {
                has_hint && rows[0].to_lowercase().contains("esc to cancel")
            }
        })
    };
    let is_menu = rows.iter().any(is_chosen);
    let last = rows
        .first()
        .map(|line| line.trim_end_matches([':', '?']).to_lowercase())
        .unwrap_or_default();
    if is_menu || YES_OR_NO.iter().any(|end| last.ends_with(end)) {
        Shown::Dialog
    } else {
        Shown::Unknown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_open_question_is_a_dialog() {
        for (text, expected) in [
            ("│ Trust this folder? │\n│ ● 1. Yes │\n│   2. No │\n╰──╯\n\n", Shown::Dialog),
            ("  1. Update\n❯ 2. Skip\n\nEnter to confirm", Shown::Dialog),
            ("Create the file? (Y)es/(N)o [Yes]: ", Shown::Dialog),
            ("Go on? [y/N] \n\n", Shown::Dialog),
            ("Go on? [y/N] y\n> ", Shown::Unknown),
            ("● 1. Read the file\n  2. Fix it\n\n│ > │\n", Shown::Unknown),
            ("", Shown::Unknown),
        ] {
            assert_eq!(any_agent(&Screen::new(text, None)), expected, "{text}");
        }
    }
}
