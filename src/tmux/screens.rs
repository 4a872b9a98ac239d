//! Reading what panes show. A screen is only ever looked at: it is not shown, stored or recorded.

use std::{collections::HashMap, rc::Rc};

use super::{Pane, Tmux, panes::MARKER};
use crate::{
    control::{Command, PaneId},
    harness::Screen,
};

/// The arguments of a plain call must stay under 16 KB.
const PANES_PER_CALL: usize = 100;

struct Heading {
    pane: PaneId,
    height: usize,
    cursor_row: Option<usize>,
}

impl Heading {
    fn parse(line: &str) -> Option<Self> {
        let [id, height, is_shown, y] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            pane: id.parse().ok()?,
            height: height.parse().ok()?,
            cursor_row: y.parse().ok().filter(|_| is_shown == "1"),
        })
    }
}

fn heading() -> String {
    format!("{}:#D #{{pane_height}} #{{cursor_flag}} #{{cursor_y}}", *MARKER)
}

fn capture(pane: PaneId) -> Command {
    Command::new("capture-pane").word("-pe").target(pane)
}

/// A marked line with the cursor and the height, and then the rows.
pub(super) fn query(pane: PaneId) -> Command {
    Command::new("display-message").word("-p").target(pane).arg(heading()).then(capture(pane))
}

/// Gives each of these panes its screen from the output of [`query`].
pub(super) fn fill(panes: &[Rc<Pane>], output: &str) {
    let panes: HashMap<_, _> = panes.iter().map(|pane| (pane.id, pane)).collect();
    let take = |part: &str| {
        let (heading, text) = part.split_once('\n')?;
        let heading = Heading::parse(heading)?;
        let rows: String = text.split_inclusive('\n').take(heading.height).collect();
        panes.get(&heading.pane)?.screen.set(Screen::new(&rows, heading.cursor_row)).ok()
    };
    for part in output.split(&format!("{}:", *MARKER)).skip(1) {
        take(part);
    }
}

/// Where tmux does not answer, a screen stays unread, which proves nothing either way.
pub async fn read(tmux: &Tmux, panes: &[Rc<Pane>]) {
    for panes in panes.chunks(PANES_PER_CALL) {
        // One listing gives every heading. A command for each pane costs the server more.
        let list = Command::new("list-panes").word("-a").word("-F").arg(heading());
        let captures = panes.iter().map(|pane| capture(pane.id)).fold(list, Command::then);
        if fill_in_order(panes, &tmux.call(captures).await.unwrap_or_default()).is_some() {
            continue;
        }
        let Some(line) = panes.iter().map(|pane| query(pane.id)).reduce(Command::then) else {
            continue;
        };
        fill(panes, &tmux.call(line).await.unwrap_or_default());
    }
}

/// For all headings followed by the rows of `panes`. `None` if the rows do not add up, as when a hook prints too.
fn fill_in_order(panes: &[Rc<Pane>], output: &str) -> Option<()> {
    let (marker, mut lines) = (format!("{}:", *MARKER), output.lines().peekable());
    let headings: HashMap<_, _> = std::iter::from_fn(|| {
        Heading::parse(lines.next_if(|line| line.starts_with(&marker))?.strip_prefix(&marker)?)
    })
    .map(|heading| (heading.pane, heading))
    .collect();
    let (own, rows): (Vec<_>, Vec<_>) =
        (panes.iter().map(|pane| headings.get(&pane.id)).collect::<Option<_>>()?, lines.collect());
    let mut rows = (own.iter().map(|heading| heading.height).sum::<usize>() == rows.len())
        .then_some(&rows[..])?;
    for (pane, heading) in panes.iter().zip(own) {
        let _ = pane.screen.set(Screen::new(
            &rows
                .split_off(..heading.height)?
                .iter()
                .flat_map(|row| [row, "\n"])
                .collect::<String>(),
            heading.cursor_row,
        ));
    }
    Some(())
}
