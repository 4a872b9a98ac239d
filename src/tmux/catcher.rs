//! Keeping what a person types into a pane while its agent is down.
//!
//! A dead pane drops keys, a shell would run them, and some agents drop or submit those that wait.
//! So another pane, which reads nothing, takes its place for that time, and the keys gather in the
//! terminal of that one.

use std::{
    io::{
        PipeReader, PipeWriter, {self},
    },
    os::fd::AsRawFd,
    time::Duration,
};

use super::{Pane, Tmux, paste::Loaded, set_input, set_pane_option};
use crate::{
    control::{Command, Error, PaneId},
    process::Terminal,
};

/// Holds the agent's pane meanwhile, in its own tmux session.
const WINDOW: &str = "loop-restarting";
/// Its pipe ends however `loop` does. If this pane is still there then, it swaps the panes back, and
/// saves what its screen has echoed: `loop` may have taken those keys from the terminal already.
const SCRIPT: &str = r##"exec 2>/dev/null; read -r _ <"$1"
"$0" if-shell -F -t "$2" "#{==:#{window_name},loop-restarting}" "swap-pane -dZ -s $TMUX_PANE -t $2"
typed=$("$0" capture-pane -pJ -S - -t "$TMUX_PANE" | { read -r _; cat; })
test -n "$typed" && printf %s "$typed" | "$0" load-buffer -b "$3" - &&
"$0" display-message -d 10000 -t "$2" "loop was cut off; what you typed is in the buffer $3""##;
/// The keys of one word come faster than this.
const LULL: Duration = Duration::from_millis(120);

pub struct Catcher {
    own: PaneId,
    agents: PaneId,
    terminal: Terminal,
    /// When a key was last pressed before the swap, in seconds since 1970.
    pub last_key: i64,
    _leash: (PipeReader, PipeWriter),
}

/// A name for keys that reach no prompt. It is new, since an earlier buffer may not have been pasted yet.
pub fn spare_buffer() -> String {
    format!("loop-typed-{:04x}", uuid::Uuid::new_v4().as_fields().1)
}

fn swap(one: PaneId, other: PaneId) -> Command {
    Command::new("swap-pane").word("-dZ").word("-s").arg(one.to_string()).target(other)
}

impl Catcher {
    pub async fn take_over(tmux: &Tmux, pane: &Pane) -> Result<Self, Error> {
        let (leash, gone) = (io::pipe()?, || Error::Refused("the pane has gone".into()));
        let show = |format| {
            Command::new("display-message").word("-p").target(pane.id).word(format).public_reply()
        };
        let place =
            tmux.run(show("#{session_id} #{pane_width} #{pane_height} #{pid}")).await?.text();
        let [session, width, height, server] = place.split(' ').collect::<Vec<_>>()[..] else {
            return Err(gone());
        };
        let create = Command::new("new-window")
            .word("-dP")
            .word("-F")
            .word("#{pane_id} #{pane_tty}")
            .word("-n")
            .word(WINDOW);
        let pipe = format!("/proc/{}/fd/{}", std::process::id(), leash.0.as_raw_fd());
        let words = [
            "/bin/sh",
            "-c",
            SCRIPT,
            &format!("/proc/{server}/exe"),
            &pipe,
            &pane.id.to_string(),
            &spare_buffer(),
        ];
        let made = tmux
            .run(
                words
                    .into_iter()
                    .fold(create.target(format!("{session}:")).word("--"), Command::arg),
            )
            .await?
            .text();
        let (own, device) = made.split_once(' ').ok_or_else(gone)?;
        let (own, mut terminal) =
            (own.parse().map_err(|_| gone())?, Terminal::open(device.as_ref())?);
        terminal.gather_keys()?;
        terminal.print(
            "loop is restarting this agent. What you type goes to its prompt, unsent.\r\n",
        )?;
        // In a window of the same size, the agent has nothing to draw again.
        let resize =
            Command::new("resize-window").target(own).word("-x").arg(width).word("-y").arg(height);
        let line = set_pane_option(own, "remain-on-exit", Some("off"))
            .then(resize)
            .then(show("#{session_activity}"))
            .then(swap(own, pane.id));
        let last_key = tmux.run(line).await?.text().trim().parse().unwrap_or_default();
        Ok(Self { own, agents: pane.id, terminal, last_key, _leash: leash })
    }

    /// What has been typed, once there is a pause in that.
    pub async fn keys(&self) -> Vec<u8> {
        self.terminal.take_input(LULL).await
    }

    /// Puts the agent's pane back, right after `text` has gone into it.
    pub async fn give_back(&self, tmux: &Tmux, text: Option<&Loaded<'_>>) -> Result<(), Error> {
        let paste = text.map(|text| set_input(self.agents, true).then(text.paste(self.agents)));
        tmux.run_all(paste.into_iter().chain([swap(self.own, self.agents)])).await
    }

    /// The keys that were still on their way when the panes were swapped back.
    pub async fn late_keys(&self) -> Vec<u8> {
        self.terminal.take_input(LULL / 4).await
    }

    /// For when every key is safe elsewhere. One that is only dropped saves them itself.
    pub async fn close(self, tmux: &Tmux) {
        let _ = tmux.run(Command::new("kill-pane").target(self.own)).await;
    }
}
