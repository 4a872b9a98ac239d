//! tmux's own environments, which every new pane inherits.

use std::{collections::BTreeMap, rc::Rc};

use super::{Pane, Tmux, panes::MARKER};
use crate::{
    control::{Command, Error, PaneId},
    env::{Secret, is_name},
};

/// One variable of tmux's.
pub struct Inherited {
    /// The tmux session with one of its panes, or `None` for the global environment.
    pub session: Option<(String, PaneId)>,
    pub name: String,
    /// As tmux prints it. Some versions put a backslash before `$`.
    pub shown: Secret,
}

fn within(session: &Option<(String, PaneId)>, command: Command) -> Command {
    match session {
        Some((_, pane)) => command.target(pane),
        None => command.word("-g"),
    }
}

impl Inherited {
    pub fn is(&self, value: &Secret) -> bool {
        let plain = |value: &Secret| value.expose().to_string_lossy().replace('\\', "");
        plain(&self.shown) == plain(value)
    }

    pub fn place(&self) -> String {
        let of_session =
            |(name, _): &(String, _)| format!("the environment of tmux session {name}");
        self.session.as_ref().map_or("tmux's global environment".into(), of_session)
    }

    pub fn removal(&self) -> Command {
        within(&self.session, Command::new("set-environment").word("-u")).arg(&self.name)
    }
}

/// It asks with plain calls, which no recording sees.
pub async fn read(tmux: &Tmux, panes: &[Rc<Pane>]) -> Result<Vec<Inherited>, Error> {
    let sessions: BTreeMap<_, _> =
        panes.iter().map(|pane| (pane.session().to_owned(), pane.id)).collect();
    let (scopes, mut all) =
        (Vec::from_iter([None].into_iter().chain(sessions.into_iter().map(Some))), Vec::new());
    // A plain call has room for only so many commands.
    for chunk in scopes.chunks(100) {
        let end = || Command::new("display-message").word("-p").arg(&*MARKER);
        let shows =
            chunk.iter().map(|scope| within(scope, Command::new("show-environment")).then(end()));
        let Some(command) = shows.reduce(Command::then) else { continue };
        let output =
            tmux.server.call(&command).await?.map(|output| output.stdout).unwrap_or_default();
        for (session, listing) in
            chunk.iter().zip(String::from_utf8_lossy(&output).split(&format!("{}\n", *MARKER)))
        {
            let inherited = |(name, value): (&str, String)| Inherited {
                session: session.clone(),
                name: name.into(),
                shown: Secret::new(value),
            };
            all.extend(variables(listing).into_iter().map(inherited));
        }
    }
    Ok(all)
}

/// A value may have several lines, and `-NAME` is a variable that is removed.
fn variables(listing: &str) -> Vec<(&str, String)> {
    let mut all = Vec::<(_, String)>::new();
    for line in listing.lines().filter(|line| !line.strip_prefix('-').is_some_and(is_name)) {
        match line.split_once('=').filter(|(name, value)| is_name(name) && !value.starts_with('='))
        {
            Some((name, value)) => all.push((name, value.into())),
            None => all.last_mut().into_iter().for_each(|(_, value)| value.extend(["\n", line])),
        }
    }
    all
}
