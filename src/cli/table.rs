//! Tables that align on wide characters and fit the terminal.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::console::{BOLD, Console, clean, paint};

const GAP: usize = 2;

pub struct Columns {
    rows: Vec<Vec<(Style, String)>>,
}

impl Columns {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|heading| (BOLD, (*heading).to_owned())).collect()] }
    }

    pub fn add<'a>(&mut self, cells: impl IntoIterator<Item = (Style, &'a str)>) {
        self.rows.push(cells.into_iter().map(|(style, text)| (style, clean(text))).collect());
    }

    /// Empty columns are left out. On a narrow terminal so is the last, and the others give way
    /// before the first, which is there to be copied. In a pipe nothing is cut.
    pub fn print(mut self, console: &Console) {
        for column in (0..self.rows[0].len()).rev() {
            if self.rows[1..].iter().all(|row| row[column].1.is_empty()) {
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        let limit = console.columns.unwrap_or(usize::MAX / 64);
        let needed = |rows: &[Vec<(Style, String)>], column: usize| {
            rows.iter().map(|row| row[column].1.width().min(30)).max().unwrap_or(0) + GAP
        };
        if (0..self.rows[0].len()).map(|column| needed(&self.rows, column)).sum::<usize>()
            > limit + 12
        {
            self.rows.iter_mut().for_each(|row| drop(row.pop()));
        }
        let widest = |column: usize| {
            self.rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0).min(limit)
        };
        let mut widths: Vec<_> = (0..self.rows[0].len()).map(widest).collect();
        while widths.iter().map(|width| width + GAP).sum::<usize>() > limit + GAP {
            let excess = |(column, width): &(usize, &mut usize)| {
                if *column == 0 { **width / 3 } else { **width }
            };
            if let Some((_, width)) = widths.iter_mut().enumerate().max_by_key(excess) {
                *width -= 1;
            }
        }
        let line = |row: &Vec<(Style, String)>| {
            let cells = row.iter().zip(&widths).map(|((style, text), &width)| {
                let text = shorten(text, width);
                let padding = " ".repeat((width + GAP).saturating_sub(text.width()));
                if text.is_empty() { padding } else { paint(*style, &text) + &padding }
            });
            cells.collect::<String>().trim_end().to_owned()
        };
        console.print(&self.rows.iter().map(line).collect::<Vec<_>>().join("\n"));
    }
}

/// Cuts the middle out, since paths and refs differ at both ends.
fn shorten(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let take = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        chars
            .take_while(|c| {
                room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some()
            })
            .collect()
    };
    let (head, tail) = (
        take(&mut text.chars(), width / 2),
        take(&mut text.chars().rev(), width.saturating_sub(1) / 2),
    );
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}
