//! Keeping people out of the watcher's private session.
//!
//! tmux sends a command with no target, and a bare `attach`, to the session that was last active.
//! Attaching made ours that one, so a second client visits one of the operator's for an instant.

use crate::{
    control::{Command, PRIVATE_SESSION_PREFIX, SessionId},
    failure::Result,
    tmux::Tmux,
};

#[derive(Default)]
pub struct Neighbour {
    /// The operator's session that is known to have been active after ours.
    ahead: Option<SessionId>,
}

/// The lines of a listing, each cut at its first `N - 1` spaces.
async fn list<const N: usize>(
    tmux: &Tmux,
    command: &'static str,
    format: &'static str,
) -> Result<Vec<[String; N]>> {
    let reply = tmux.run(Command::new(command).word("-F").word(format)).await?.text();
    Ok(reply
        .lines()
        .filter_map(|line| {
            line.splitn(N, ' ').map(String::from).collect::<Vec<_>>().try_into().ok()
        })
        .collect())
}

impl Neighbour {
    pub fn has_attached(&mut self) {
        self.ahead = None;
    }

    pub async fn give_way(&mut self, tmux: &Tmux) -> Result<()> {
        let sessions = list(tmux, "list-sessions", "#{session_id} #{session_activity} #S").await?;
        let theirs =
            sessions.iter().filter(|[_, _, name]| !name.starts_with(PRIVATE_SESSION_PREFIX));
        let theirs: Vec<(i64, SessionId)> =
            theirs.filter_map(|[id, time, _]| time.parse().ok().zip(id.parse().ok())).collect();
        let Some(&(_, latest)) = theirs.iter().max_by_key(|(time, _)| *time) else { return Ok(()) };
        let clients =
            list(tmux, "list-clients", "#{client_control_mode} #{client_name} #{client_session}")
                .await?;
        for [_, client, _] in clients.iter().filter(|[control, _, session]| {
            control == "0" && session.starts_with(PRIVATE_SESSION_PREFIX)
        }) {
            // It may have left by itself meanwhile.
            let _ = tmux
                .run(Command::new("switch-client").word("-E").word("-c").arg(client).target(latest))
                .await;
            self.ahead = Some(latest);
        }
        if !theirs.iter().any(|(_, id)| Some(*id) == self.ahead) {
            self.ahead = Some(latest);
            let (visitor, _) = tmux.open(Default::default()).await?;
            let visit = Command::new("switch-client").word("-E").target(latest);
            // A window that has landed in the visitor's own session keeps that alive.
            let (own, is_unused) =
                (visitor.session(), "#{==:#{session_windows}#{window_panes},11}");
            let tidy = Command::new("if-shell")
                .word("-F")
                .target(own)
                .word(is_unused)
                .arg(format!("kill-session -t '{own}'"));
            let leave = tidy.then(Command::new("detach-client"));
            let _ = visitor.client().run(visit.then(leave)).await;
            visitor.close().await;
        }
        Ok(())
    }
}
