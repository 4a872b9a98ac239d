//! One tmux server, with its records, locks and event log.

use std::{
    cell::Cell, collections::BTreeSet, fs, os::unix::fs::FileTypeExt, path::PathBuf, time::Duration,
};

use crate::{
    failure::{Failure, Result},
    model::Session,
    process::Process,
    store::{Event, Events, Lock, Role, State, Subject},
    tmux::Tmux,
};

/// Where `loop` acts.
pub struct Site {
    pub tmux: Tmux,
    pub state: State,
    pub events: Events,
    /// The right to touch sleepers, while a roll of this process has it.
    sleepers: Cell<Option<Lock>>,
}

/// A lock on a site, until it is dropped.
pub struct Held<'a> {
    _lock: Lock,
    /// For a roll's, the site whose sleepers it may still hold too.
    of_roll: Option<&'a Site>,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.of_roll.map(Site::let_sleepers_wake);
    }
}

impl Site {
    pub fn new(tmux: Tmux, state: State, events: Events) -> Self {
        Self { tmux, state, events, sleepers: Cell::default() }
    }

    /// What `tmux -L` calls it.
    pub fn name(&self) -> String {
        self.tmux.server.socket().file_name().unwrap_or_default().display().to_string()
    }

    /// The other servers in tmux's socket folder. A socket elsewhere may lie among any program's.
    pub fn others(&self) -> Vec<Self> {
        let own = self.tmux.server.socket();
        let folder = own
            .parent()
            .filter(|it| it.ends_with(format!("tmux-{}", rustix::process::getuid().as_raw())));
        let entries =
            folder.and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let is_socket = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_socket());
        let sockets: BTreeSet<_> = entries.filter(is_socket).map(|entry| entry.path()).collect();
        sockets.into_iter().filter(|socket| socket != own).map(|socket| self.at(socket)).collect()
    }

    pub fn at(&self, socket: PathBuf) -> Self {
        let state = self.state.beside(&socket);
        let server = crate::control::Server::new(socket)
            .client_environment(self.tmux.server.environment().to_vec());
        let events = self.events.moved(&self.state.events(), &state.events());
        Self::new(Tmux::new(server, None), state, events)
    }

    pub fn try_lock(&self, role: Role) -> Result<Option<Held<'_>>> {
        let take = |role| Lock::try_take(self.tmux.server.socket(), role);
        let Some(_lock) = take(role)? else { return Ok(None) };
        let of_roll = matches!(role, Role::Roll).then_some(self);
        if of_roll.is_some() {
            let Some(sleepers) = take(Role::Wake)? else { return Ok(None) };
            self.sleepers.set(Some(sleepers));
        }
        Ok(Some(Held { _lock, of_roll }))
    }

    /// A roll may wait minutes for a busy agent, and a key must wake a sleeper meanwhile.
    pub fn let_sleepers_wake(&self) {
        self.sleepers.set(None);
    }

    /// A file that is there while tmux-resurrect restores.
    pub fn restore_mark(&self) -> std::path::PathBuf {
        self.tmux.server.socket().with_added_extension("loop-restoring")
    }

    pub fn holder(&self, role: Role) -> Option<Process> {
        let holder = |role| Lock::holder(self.tmux.server.socket(), role);
        holder(role).or_else(|| holder(Role::Wake).filter(|_| matches!(role, Role::Roll)))
    }

    /// Takes the right to change sessions and records.
    pub async fn lock(&self) -> Result<Held<'_>> {
        // Neither a watcher that updates its records nor a wake is a reason to refuse.
        let patience = || match Lock::holder(self.tmux.server.socket(), Role::Roll) {
            None => 3000,
            holder if holder == self.holder(Role::Watch) => 200,
            _ => 10,
        };
        for _ in (0..).take_while(|tries| *tries < patience()) {
            if let Some(lock) = self.try_lock(Role::Roll)? {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let holder = self.holder(Role::Roll).map(|process| format!(" (pid {})", process.pid));
        Err(Failure::refusal(
            format!("another restart{} holds this tmux server", holder.unwrap_or_default()),
            "run this again when it has finished",
        ))
    }

    pub fn log(&self, event: Event, session: &Session, tmux_target: &str) {
        let (name, harness) = (session.name(), &session.record.harness);
        let is_registered = session.registration.is_some();
        self.events.log(event, Some(Subject { name, harness, tmux_target, is_registered }));
    }
}
