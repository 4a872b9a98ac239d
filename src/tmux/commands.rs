//! The tmux commands that `loop` sends.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
    rc::Rc,
};

use super::{
    Tmux,
    panes::{
        Pane, TAG, {self},
    },
    screens,
};
use crate::{
    control::{Command, Error, PaneId},
    env::Environment,
    store::Intent,
};

const STATUS: &str = "@loop-status";

/// A command for tmux to run in a pane.
pub struct Spawn<'a> {
    pub cwd: &'a Path,
    /// At least two words, or tmux would hand it to a shell.
    pub argv: &'a [OsString],
    /// Given with `-e`, in order.
    pub variables: &'a [&'a Environment],
    /// Whether `argv` is the user's, and so stays out of recordings.
    pub is_private: bool,
}

/// Sets a pane's own option, or with `None` lets it inherit again.
pub fn set_pane_option(pane: impl std::fmt::Display, option: &str, value: Option<&str>) -> Command {
    let set = Command::new("set-option")
        .word(if value.is_some() { "-p" } else { "-pu" })
        .target(pane)
        .word("--")
        .arg(option);
    value.into_iter().fold(set, Command::arg)
}

/// Sets the text that `loop` offers to the status line.
pub fn set_status(text: &str) -> Command {
    Command::new("set-option").word("-g").word(STATUS).arg(text)
}

pub fn clear_status() -> Command {
    Command::new("set-option").word("-gu").word(STATUS)
}

/// Lets a pane take keys, or drops them all.
pub fn set_input(pane: PaneId, is_on: bool) -> Command {
    Command::new("select-pane").word(if is_on { "-e" } else { "-d" }).target(pane)
}

/// What puts back all that a roll changed on a pane.
pub fn undoing(pane: PaneId, intent: &Intent) -> Option<Command> {
    let options = intent
        .restore
        .iter()
        .map(|(option, value)| set_pane_option(pane, option, value.as_deref()));
    options.chain(intent.muted.then(|| set_input(pane, true))).reduce(Command::then)
}

/// Moves the visible screen into history, since a respawn would erase it.
pub fn save_screen(pane: PaneId) -> Command {
    Command::new("send-keys").word("-R").target(pane)
}

fn show(pane: PaneId, format: &'static str) -> Command {
    Command::new("display-message").word("-p").target(pane).word(format)
}

impl Spawn<'_> {
    fn finish(&self, command: Command) -> Command {
        let mut command = command.word("-c").literal(self.cwd);
        for (name, value) in self.variables.iter().flat_map(|env| env.expose()) {
            command = command.word("-e").assignment(name, value);
        }
        let add = if self.is_private { Command::private } else { Command::arg };
        self.argv.iter().fold(command.word("--"), add)
    }
}

fn pane_and_pid(reply: &str) -> Result<(PaneId, i32), Error> {
    reply
        .split_once(' ')
        .and_then(|(pane, pid)| pane.parse().ok().zip(pid.parse().ok()))
        .ok_or_else(unexpected)
}

fn unexpected() -> Error {
    Error::Refused("the pane has gone".into())
}

impl Tmux {
    /// The value that is set on the pane itself.
    pub async fn pane_option(&self, pane: PaneId, option: &str) -> Result<Option<String>, Error> {
        let reply = self
            .run(Command::new("show-options").word("-pv").target(pane).arg(option).public_reply())
            .await?;
        Ok(Some(reply.text()).filter(|value| !value.is_empty()))
    }

    /// The pane as it is now, or `None` if it has gone.
    pub async fn pane(&self, id: PaneId) -> Result<Option<Rc<Pane>>, Error> {
        Ok(panes::parse(self.call(panes::query_one(id)).await?.lines())
            .pop()
            .filter(|pane| pane.id == id))
    }

    /// The same, with its screen.
    pub async fn pane_with_screen(&self, id: PaneId) -> Result<Option<Rc<Pane>>, Error> {
        let output = match self.call(panes::query_one(id).then(screens::query(id))).await {
            Err(Error::Refused(_)) => return self.pane(id).await,
            reply => reply?,
        };
        let pane = panes::parse(output.lines()).pop().filter(|pane| pane.id == id);
        screens::fill(pane.as_slice(), &output);
        Ok(pane)
    }

    pub async fn undo(&self, pane: PaneId, intent: Option<&Intent>) -> Result<(), Error> {
        match self.run_all(intent.and_then(|intent| undoing(pane, intent))).await {
            // The pane has gone, and its options with it.
            Err(Error::Refused(_)) => Ok(()),
            result => result,
        }
    }

    /// `None` for a pane that is dead or gone.
    pub async fn live_pid(&self, pane: PaneId) -> Result<Option<i32>, Error> {
        Ok(self
            .run(show(pane, "#{?pane_dead,,#{pane_pid}}").public_reply())
            .await?
            .text()
            .parse()
            .ok())
    }

    /// Whether a dead pane shows that its process failed. A person who quits one, or ends it with
    /// Ctrl-C or `kill`, leaves 0, or HUP, INT or TERM.
    pub async fn has_crashed(&self, pane: PaneId) -> bool {
        let ask = show(pane, "#{?pane_dead_signal,-#{pane_dead_signal},#{pane_dead_status}}");
        let by_hand = ["", "0", "129", "130", "143", "-1", "-2", "-15", "-hup", "-int", "-term"];
        let end = self.call(ask.public_reply()).await.unwrap_or_default();
        !by_hand.contains(&&*end.trim().to_lowercase())
    }

    pub async fn remains_on_exit(&self, pane: PaneId) -> Result<bool, Error> {
        let reply = self.run(show(pane, "#{remain-on-exit}").public_reply()).await?;
        Ok(matches!(&*reply.text(), "on" | "1"))
    }

    pub async fn is_on_alternate_screen(&self, pane: PaneId) -> Result<bool, Error> {
        Ok(self.run(show(pane, "#{alternate_on}").public_reply()).await?.text() == "1")
    }

    /// Respawns a pane whose process has ended, and gives the new pid.
    ///
    /// It tries without `-k` first: then tmux itself refuses if somebody else has respawned the pane.
    pub async fn respawn(
        &self,
        pane: PaneId,
        ended: Option<i32>,
        spawn: &Spawn<'_>,
    ) -> Result<i32, Error> {
        let attempt = |command: Command| {
            self.run(
                spawn
                    .finish(command.target(pane))
                    .public_reply()
                    .then(show(pane, "#{pane_pid}").public_reply()),
            )
        };
        let mut result = attempt(Command::new("respawn-pane")).await;
        if matches!(&result, Err(Error::Refused(why)) if why.contains("still active")) {
            // tmux may just not have noticed the death yet.
            match self.live_pid(pane).await? {
                None => result = attempt(Command::new("respawn-pane")).await,
                pid if pid == ended => {
                    result = attempt(Command::new("respawn-pane").word("-k")).await
                }
                Some(_) => {}
            }
        }
        if matches!(&result, Err(Error::Refused(why)) if why.contains("fork failed")) {
            // Before tmux 3.8, anybody who respawned this pane again would kill the server.
            let _ = self.run(Command::new("kill-pane").target(pane)).await;
        }
        result?.text().parse().map_err(|_| unexpected())
    }

    /// Creates a tmux session whose one pane is tagged `name`, and gives the pane and its pid.
    pub async fn new_session(
        &self,
        session: &str,
        window: Option<&str>,
        name: &str,
        spawn: &Spawn<'_>,
    ) -> Result<(PaneId, i32), Error> {
        let target = format!("={session}:");
        let create = Command::new("new-session")
            .word("-dEP")
            .word("-F")
            .word("#{pane_id} #{pane_pid}")
            .word("-s")
            .literal(session);
        let create =
            window.into_iter().fold(create, |create, window| create.word("-n").literal(window));
        // All on one line, or a program that dies at once would take its pane and its last words along.
        let settings = [
            set_pane_option(&target, "remain-on-exit", Some("on")),
            set_pane_option(&target, TAG, Some(name)),
            Command::new("set-option").target(&target).word("destroy-unattached").word("off"),
        ];
        let line = settings
            .into_iter()
            .map(Command::public_reply)
            .fold(spawn.finish(create).public_reply(), Command::then);
        let reply = self.run(line).await?.text();
        // `-e` stays in the session, and would hand today's values to every later split.
        let unset = |name: &OsStr| {
            self.run(Command::new("set-environment").word("-u").target(&target).arg(name))
        };
        futures_util::future::join_all(
            spawn.variables.iter().flat_map(|env| env.iter()).map(|(name, _)| unset(name)),
        )
        .await;
        pane_and_pid(&reply)
    }

    /// The same in a window of its own, in a tmux session that may exist already. Where another
    /// window has its index, it comes right after that.
    pub async fn new_window(
        &self,
        session: &str,
        (window, index): (&str, Option<u32>),
        name: &str,
        spawn: &Spawn<'_>,
    ) -> Result<(PaneId, i32), Error> {
        let place =
            format!("={session}:{}", index.map(|index| index.to_string()).unwrap_or_default());
        match self.new_session(session, Some(window), name, spawn).await {
            Err(Error::Refused(why)) if why.contains("duplicate session") => {}
            Ok((pane, pid)) if index.is_some() => {
                // tmux refuses if it is there already.
                let _ = self
                    .run(
                        Command::new("move-window")
                            .word("-d")
                            .word("-s")
                            .arg(pane.to_string())
                            .target(&place),
                    )
                    .await;
                return Ok((pane, pid));
            }
            made => return made,
        }
        // Only a name that no other window has lets the same line reach the new one.
        let draft = format!("loop-{:x}", uuid::Uuid::new_v4().as_fields().0);
        let target = format!("={session}:={draft}");
        let create = |flags| {
            let create = Command::new("new-window")
                .word(flags)
                .word("-F")
                .word("#{pane_id} #{pane_pid}")
                .target(&place)
                .word("-n")
                .arg(&draft);
            let settings = [
                set_pane_option(&target, "remain-on-exit", Some("on")),
                set_pane_option(&target, TAG, Some(name)),
                Command::new("rename-window").target(&target).word("--").literal(window),
            ];
            self.run(settings.into_iter().fold(spawn.finish(create), Command::then))
        };
        let reply = match create("-dP").await {
            Err(Error::Refused(why)) if why.contains("in use") => create("-adP").await,
            reply => reply,
        };
        pane_and_pid(&reply?.text())
    }
}
