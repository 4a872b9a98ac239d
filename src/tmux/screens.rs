//! Reading what panes show. A screen is only ever looked at: it is not shown, stored or recorded.

use std::{collections::HashMap, rc::Rc};

use super::{Pane, Tmux, panes::MARKER};
use crate::{
    control::{Command, PaneId, Server},
    harness::screen::Screen,
};

/// The arguments of a plain call must stay under 16 KB.
const PANES_PER_CALL: usize = 100;

/// A marked line with the cursor and the height, and then the rows.
pub(super) fn query(pane: PaneId) -> Command {
    let heading = format!("{}:#D #{{pane_height}} #{{cursor_flag}} #{{cursor_y}}", *MARKER);
    let show = Command::new("display-message").word("-p").target(pane).arg(heading);
    show.then(Command::new("capture-pane").word("-pe").target(pane))
}

/// Gives each of these panes its screen from the output of [`query`].
pub(super) fn fill(panes: &[Rc<Pane>], output: &str) {
    let panes: HashMap<_, _> = panes.iter().map(|pane| (pane.id, pane)).collect();
    let take = |part: &str| {
        let (heading, text) = part.split_once('\n')?;
        let [id, height, is_shown, y] = heading.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let rows: String = text.split_inclusive('\n').take(height.parse().ok()?).collect();
        let cursor = y.parse().ok().filter(|_| is_shown == "1");
        panes.get(&id.parse().ok()?)?.screen.set(Screen::new(&rows, cursor)).ok()
    };
    for part in output.split(&format!("{}:", *MARKER)).skip(1) {
        take(part);
    }
}

/// Reads over the connection if there is one, and else with plain calls. Where tmux does not
/// answer, a screen stays unread, which proves nothing either way.
pub async fn read(server: &Server, tmux: Option<&Tmux>, panes: &[Rc<Pane>]) {
    for panes in panes.chunks(PANES_PER_CALL) {
        let Some(line) = panes.iter().map(|pane| query(pane.id)).reduce(Command::then) else {
            continue;
        };
        let output = match tmux {
            Some(tmux) => tmux.run(line).await.ok().map(|reply| reply.text()),
            None => server
                .call(&line)
                .await
                .ok()
                .flatten()
                .map(|output| String::from_utf8_lossy(&output.stdout).into()),
        };
        fill(panes, &output.unwrap_or_default());
    }
}
