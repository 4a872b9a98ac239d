//! What can be told from the screen of an agent whose layout is not known: only an open question.

use super::{Screen, Shown, after_number, trimmed};

/// A dialog is at the end of the screen. Further up, a numbered list is part of the conversation.
const ROWS: usize = 12;
const POINTERS: [char; 4] = ['❯', '›', '●', '▶'];
const YES_OR_NO: [&str; 4] = ["(y/n)", "[y/n]", "[yes]", "[no]"];

pub fn any_agent(screen: &Screen) -> Shown {
    let rows = trimmed(&screen.rows);
    let lines: Vec<_> =
        rows.iter().rev().take(ROWS).map(|row| row.text.trim_matches([' ', '│', '┃'])).collect();
    let is_choice = |line: &str| after_number(line).is_some_and(|rest| rest.starts_with(". "));
    let is_chosen =
        |line: &&str| line.strip_prefix(POINTERS).is_some_and(|rest| is_choice(rest.trim_start()));
    // An answer is not in a box, and may begin with a bullet and a number too.
    let is_boxed_or_hinted =
        rows.iter().rev().take(ROWS).any(|row| {
            row.text.trim_start().starts_with(['│', '┃'])
                && is_chosen(&row.text.trim_matches([' ', '│', '┃']))
        }) || lines.iter().take(2).any(|line| line.to_lowercase().contains("enter to "));
    let is_menu = is_boxed_or_hinted
        && lines.iter().any(is_chosen)
        && lines.iter().any(|line| is_choice(line));
    let last = lines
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
