//! The way to one tmux server: plain calls for looking, and one control connection for changing.
//!
//! Before tmux 3.8, any attached control client lets everyday acts crash the server. So the
//! connection is made by the first command that needs it, and [`Tmux::let_go`] ends it.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    task::Poll,
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use super::{buffer, socket};
use crate::{
    control::{
        Client, Command, Connect, Connection, Error, Facts, Frame, Frames, Look,
        PRIVATE_SESSION_PREFIX, Recorder, Reply, Server, Version,
    },
    env::Environment,
};

/// The commands that `loop` sends, none of which may have been redefined by an alias.
pub const COMMANDS: [&str; 18] = [
    "swap-pane",
    "move-window",
    "resize-window",
    "new-window",
    "capture-pane",
    "select-pane",
    "list-panes",
    "show-options",
    "respawn-pane",
    "kill-pane",
    "send-keys",
    "set-environment",
    "list-buffers",
    "load-buffer",
    "paste-buffer",
    "delete-buffer",
    "if-shell",
    "copy-mode",
];

/// Whether another program's control client is attached, to a tmux that a respawn can then crash.
pub fn has_risky_client(facts: &Facts) -> bool {
    facts.version.crashes_on_respawn_under_lagging_client()
        && facts.control_clients.iter().any(|session| !session.starts_with(PRIVATE_SESSION_PREFIX))
}

/// With more panes than this, four respawns at a time can hold a key back for over 100 ms.
const CROWDED: usize = 400;

/// A tmux server, running or not.
pub struct Tmux {
    pub server: Server,
    pub recorder: Option<Recorder>,
    /// The server as it was last looked at. Pane ids mean nothing to another.
    seen: RefCell<Option<Facts>>,
    connection: RefCell<Option<Connection>>,
    /// Held while connecting or leaving.
    turn: Mutex<()>,
    /// Why the connection broke, or could not be made.
    failure: RefCell<Option<Error>>,
    /// What tmux sends unasked. It is `Some` for as long as the connection is to stay.
    news: RefCell<Option<Frames>>,
    holds: Cell<usize>,
    debts: Cell<usize>,
    is_crowded: Cell<bool>,
}

/// While there is one, [`Tmux::let_go`] does nothing.
pub struct Hold<'a> {
    tmux: &'a Tmux,
    is_debt: bool,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.tmux.holds.update(|holds| holds - 1);
        self.tmux.debts.update(|debts| debts - usize::from(self.is_debt));
        self.tmux.tune();
    }
}

impl Tmux {
    pub fn new(server: Server, recorder: Option<Recorder>) -> Self {
        Self {
            server,
            recorder,
            seen: RefCell::default(),
            connection: RefCell::default(),
            turn: Mutex::default(),
            failure: RefCell::default(),
            news: RefCell::default(),
            holds: Cell::default(),
            debts: Cell::default(),
            is_crowded: Cell::default(),
        }
    }

    /// The server's facts and the answer to `query`. `None` if no server runs. It never attaches, and
    /// a connection that has stayed for long says nothing of today's facts.
    pub async fn look(&self, query: Option<Command>) -> Result<Option<Look>, Error> {
        let is_fresh = self.is_attached() && self.news.borrow().is_none();
        let seen = self.seen.borrow().clone().filter(|_| is_fresh);
        if let Some((facts, query)) = seen.zip(query.clone()) {
            let lines = self.call(query).await?.lines().map(String::from).collect();
            return Ok(Some(Look { facts, lines }));
        }
        socket::restore(self.server.socket()).await?;
        let look = self.server.look(query).await?;
        self.seen.replace(look.as_ref().map(|look| look.facts.clone()));
        Ok(look)
    }

    pub fn version(&self) -> Version {
        self.seen.borrow().as_ref().map_or_else(|| Version::parse(""), |seen| seen.version.clone())
    }

    /// Runs a command over the connection, which is made if need be.
    pub async fn run(&self, command: Command) -> Result<Reply, Error> {
        let _hold = self.hold();
        self.connect().await?.run(command).await
    }

    /// Runs commands as one line, so that nothing comes between them.
    pub async fn run_all(&self, commands: impl IntoIterator<Item = Command>) -> Result<(), Error> {
        match commands.into_iter().reduce(Command::then) {
            Some(line) => self.run(line).await.map(drop),
            None => Ok(()),
        }
    }

    /// Gives what a command prints, and never attaches for it. With no server that is nothing.
    pub async fn call(&self, command: Command) -> Result<String, Error> {
        if let Some(client) = self.client() {
            let _hold = self.hold();
            return Ok(client.run(command).await?.text() + "\n");
        }
        match self.server.call(&command).await? {
            // A failing hook sets the exit code too, so an answer counts even then.
            Some(output) if !output.status.success() && output.stdout.is_empty() => {
                Err(Error::of_call(&output))
            }
            output => {
                Ok(String::from_utf8_lossy(&output.map(|it| it.stdout).unwrap_or_default()).into())
            }
        }
    }

    /// Runs commands that print nothing, and never attaches for them. A refusal, as for a pane that has
    /// closed, holds no other back.
    pub async fn call_each(
        &self,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<(), Error> {
        let commands: Vec<_> = commands.into_iter().collect();
        // The arguments of a plain call must stay under 16 KB.
        for few in commands.chunks(16) {
            let Some(line) = few.iter().cloned().reduce(Command::then) else { continue };
            match self.call(line).await {
                Err(Error::Refused(_)) => {
                    for command in few {
                        let _ = self.call(command.clone()).await;
                    }
                }
                result => drop(result?),
            }
        }
        Ok(())
    }

    pub fn hold(&self) -> Hold<'_> {
        self.holds.update(|holds| holds + 1);
        Hold { tmux: self, is_debt: false }
    }

    /// A hold for an agent that is down and must come back. Meanwhile tmux may take any time to
    /// answer, and a connection that breaks is made again.
    pub fn owe(&self) -> Hold<'_> {
        let mut hold = self.hold();
        hold.is_debt = true;
        self.debts.update(|debts| debts + 1);
        self.tune();
        hold
    }

    /// Keeps the operator's keys flowing through a roll. A respawn costs the server more the more
    /// panes it has, and an echo waits behind several turns of its queue.
    pub fn pace_for(&self, panes: usize) {
        self.is_crowded.set(panes > CROWDED);
        self.tune();
    }

    fn tune(&self) {
        if let Some(client) = self.client() {
            client.limit_in_flight(if self.is_crowded.get() { 2 } else { 4 });
            client.suspend_deadline(self.debts.get() > 0);
        }
    }

    /// What has gone wrong with the connection since the last [`Self::detach`].
    pub fn failure(&self) -> Option<Error> {
        let broken = || self.connection.borrow().as_ref()?.client().failure().cloned();
        self.failure.borrow().clone().or_else(broken)
    }

    pub fn is_attached(&self) -> bool {
        self.client().is_some()
    }

    fn client(&self) -> Option<Client> {
        let client = self.connection.borrow().as_ref()?.client().clone();
        client.failure().is_none().then_some(client)
    }

    pub async fn connect(&self) -> Result<Client, Error> {
        let _turn = self.turn.lock().await;
        loop {
            if let Some(client) = self.client() {
                return Ok(client);
            }
            self.failure.replace(self.failure());
            if let Some(failure) = self.failure().filter(|_| self.debts.get() == 0) {
                return Err(failure);
            }
            match self.open(self.options()).await {
                Ok(opened) => self.take_on(opened).await,
                Err(Error::Timeout(_)) if self.debts.get() > 0 => {}
                Err(error) => return Err(self.failure.borrow_mut().insert(error).clone()),
            }
        }
    }

    /// One more connection. An option that makes connecting fatal may have been set at any time.
    pub async fn open(&self, options: Connect) -> Result<(Connection, Frames), Error> {
        socket::restore(self.server.socket()).await?;
        let facts = self.server.look(None).await?.map(|look| look.facts);
        let facts = facts.filter(|now| self.seen.borrow().iter().any(|seen| seen.pid == now.pid));
        let facts = facts.ok_or(Error::Closed)?;
        facts.check(&COMMANDS)?;
        self.server.connect(&facts, options).await
    }

    /// Starts a server on `env`, connects to it, and gives its pid.
    pub async fn start(&self, env: &Environment) -> Result<i32, Error> {
        let variables = env.expose().map(|(name, value)| (name.into(), value.into())).collect();
        self.take_on(self.server.start(variables, self.options()).await?).await;
        Ok(self.look(None).await?.ok_or(Error::Closed)?.facts.pid)
    }

    fn options(&self) -> Connect {
        let mut options = Connect::default();
        options.client.recorder = self.recorder.clone();
        options
    }

    async fn take_on(&self, (connection, frames): (Connection, Frames)) {
        self.connection.replace(Some(connection));
        self.news.borrow_mut().iter_mut().zip([frames]).for_each(|(news, frames)| *news = frames);
        self.tune();
        // Another `loop` may be tidying too, and a broken connection fails the work itself.
        let _ = self.discard_abandoned_buffers().await;
    }

    /// Deletes the buffers of pastes that were cut off: tmux drops the rest of the line when a client
    /// goes while its buffer is being loaded.
    pub async fn discard_abandoned_buffers(&self) -> Result<(), Error> {
        let names =
            self.call(Command::new("list-buffers").word("-F").word("#{buffer_name}")).await?;
        self.call_each(names.lines().filter(|it| buffer::is_abandoned(it)).map(buffer::delete))
            .await
    }

    /// Attaches anew, to stay until [`Self::detach`].
    pub async fn stay(&self) -> Result<(), Error> {
        self.detach().await;
        self.news.replace(Some(tokio::sync::mpsc::unbounded_channel().1));
        let connected = self.connect().await.map(drop);
        if connected.is_err() {
            self.detach().await;
        }
        connected
    }

    /// What tmux next says unasked on a connection that stays. `None`, once, when that has ended.
    pub async fn news(&self) -> Option<Frame> {
        let next = poll_fn(|cx| {
            self.news.borrow_mut().as_mut().map_or(Poll::Pending, |news| news.poll_recv(cx))
        });
        next.await.or_else(|| self.news.take().and(None))
    }

    /// Detaches, unless the connection is in use or is to stay.
    pub async fn let_go(&self) {
        let _turn = self.turn.lock().await;
        if self.holds.get() == 0 && self.news.borrow().is_none() {
            self.failure.replace(self.failure());
            self.close().await;
        }
    }

    pub async fn detach(&self) {
        let _turn = self.turn.lock().await;
        self.news.take();
        self.close().await;
        self.failure.take();
    }

    async fn close(&self) {
        if let Some(connection) = self.connection.take() {
            connection.close().await;
        }
    }

    /// Awaits something that needs no connection, and lets go as soon as nobody else needs it.
    pub async fn while_idle<T>(&self, wait: impl Future<Output = T>) -> T {
        tokio::pin!(wait);
        loop {
            self.let_go().await;
            if let Ok(done) = timeout(Duration::from_millis(250), &mut wait).await {
                return done;
            }
        }
    }

    /// Awaits something in a pane, for as long as `patience` of the time in which tmux answers. While the server
    /// stalls, so do its panes.
    pub async fn within<T>(&self, patience: Duration, work: impl Future<Output = T>) -> Option<T> {
        let run_out = async {
            for _ in 0..patience.as_secs() {
                sleep(Duration::from_secs(1)).await;
                let _ = self.run(Command::new("display-message").word("-p").word("awake")).await;
            }
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = run_out => None,
        }
    }
}

/// Does `work` while tmux answers a plain `call`. The call is put under way first, since `work` may
/// not pause before it is done.
pub async fn meanwhile<A, B>(
    call: impl Future<Output = A>,
    work: impl Future<Output = B>,
) -> (A, B) {
    tokio::join!(biased; call, async {
        tokio::task::yield_now().await;
        work.await
    })
}
