//! The one query that lists every pane.

use std::{cell::OnceCell, collections::HashMap, path::PathBuf, rc::Rc, sync::LazyLock};

use super::Tmux;
use crate::{
    control::{ANCHOR_SCRIPT, Command, Error, Facts, PRIVATE_SESSION_PREFIX, PaneId},
    harness::Screen,
};

/// The pane option that says whose pane it is.
pub const TAG: &str = "@loop-session";
/// The pane option that the watcher keeps for pane borders.
pub const DRIFT: &str = "@loop-drift";

/// Hooks print into the same output, and a start command can hold a newline, so rows are marked.
pub(super) static MARKER: LazyLock<String> =
    LazyLock::new(|| format!("{:x}", uuid::Uuid::new_v4().as_fields().0));

/// Gives 1 for a pane that a client has in view.
pub const SHOWN: &str =
    "?session_attached,#{?window_active,#{?window_zoomed_flag,#{pane_active},1},},";

/// In the order that [`Pane::parse`] takes them. Only the last can hold a tab.
const FIELDS: [&str; 16] = [
    "pane_id",
    "?pane_dead,,#{pane_pid}",
    "session_name",
    "window_index",
    "pane_index",
    "?automatic-rename,,#{window_name}",
    TAG,
    DRIFT,
    "scroll-on-clear",
    "pane_input_off",
    "pane_tty",
    "window_activity",
    // Nested, since `&&` would look up every name for every pane.
    "?session_attached,#{?window_active,#{?pane_active,#{session_activity},},},",
    SHOWN,
    "pane_title",
    "pane_start_command",
];

/// No `Debug`: a title or a start command may hold a value.
pub struct Pane {
    pub id: PaneId,
    /// `None` once its process has ended.
    pub pid: Option<i32>,
    /// More than one where sessions are grouped or its window is linked.
    pub sessions: Vec<String>,
    /// The index of its window in the first of those, and its own index in the window.
    pub index: (u32, u32),
    /// Its window's name, unless tmux chose that.
    pub window: String,
    pub tag: String,
    pub drift: String,
    pub scrolls_on_clear: bool,
    pub input_off: bool,
    pub terminal: PathBuf,
    /// When its window last printed, in seconds since 1970.
    pub activity: i64,
    /// When a key was last pressed in a session that shows it now, or 0.
    pub last_key: i64,
    pub is_shown: bool,
    pub title: String,
    pub start_command: String,
    /// Empty until [`screens`](super::screens) has read it.
    pub screen: OnceCell<Screen>,
}

fn format() -> String {
    FIELDS.iter().fold(MARKER.clone(), |format, field| format + "\t#{" + field + "}")
}

/// The server's facts, if one runs, and its panes. It asks with a plain call, which attaches nothing.
pub async fn list(tmux: &Tmux) -> Result<(Option<Facts>, Vec<Rc<Pane>>), Error> {
    let look =
        tmux.look(Some(Command::new("list-panes").word("-a").word("-F").arg(format()))).await?;
    let panes = parse(look.iter().flat_map(|look| &look.lines).map(String::as_str));
    Ok((look.map(|look| look.facts), panes))
}

pub fn query_one(pane: PaneId) -> Command {
    Command::new("display-message").word("-p").target(pane).arg(format())
}

/// Each pane once, without those that keep `loop`'s private sessions alive.
pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Rc<Pane>> {
    let (mut panes, mut positions) = (Vec::<Pane>::new(), HashMap::new());
    for pane in lines.filter_map(Pane::parse).filter(|pane| !pane.is_anchor()) {
        let position = *positions.entry(pane.id).or_insert(panes.len());
        match panes.get_mut(position) {
            Some(first) => {
                first.sessions.extend(pane.sessions);
                first.is_shown |= pane.is_shown;
                first.last_key = first.last_key.max(pane.last_key);
            }
            None => panes.push(pane),
        }
    }
    panes.into_iter().map(Rc::new).collect()
}

impl Pane {
    fn parse(line: &str) -> Option<Self> {
        let mut fields =
            line.strip_prefix(&*MARKER)?.strip_prefix('\t')?.splitn(FIELDS.len(), '\t');
        let mut next = || fields.next();
        Some(Self {
            id: next()?.parse().ok()?,
            pid: next()?.parse().ok(),
            sessions: vec![next()?.to_owned()],
            index: (next()?.parse().ok()?, next()?.parse().ok()?),
            window: next()?.to_owned(),
            tag: next()?.to_owned(),
            drift: next()?.to_owned(),
            // Before tmux 3.3 there is no such option, and it always does.
            scrolls_on_clear: next()? != "0",
            input_off: next()? == "1",
            terminal: next()?.into(),
            activity: next()?.parse().unwrap_or_default(),
            last_key: next()?.parse().unwrap_or_default(),
            is_shown: next()? == "1",
            title: next()?.to_owned(),
            start_command: next()?.to_owned(),
            screen: OnceCell::new(),
        })
    }

    /// A window that is opened from outside tmux, with no target, can land beside it.
    fn is_anchor(&self) -> bool {
        self.session().starts_with(PRIVATE_SESSION_PREFIX)
            && self.start_command.contains(ANCHOR_SCRIPT)
    }

    /// `SESSION:WINDOW.PANE`, by index.
    pub fn address(&self) -> String {
        format!("{}:{}.{}", self.session(), self.index.0, self.index.1)
    }

    pub fn session(&self) -> &str {
        self.sessions.first().map_or("", String::as_str)
    }
}
