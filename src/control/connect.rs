//! A `tmux -CC` client on a pty, attached through the [gate](super::gate) to a private session.
//!
//! Attaching to one of the operator's sessions would change its activity, its variables and where
//! their own commands go. A private one changes nothing of theirs.

use std::{ffi::OsString, io, path::Path, sync::Arc, time::Duration};

use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use tokio::{process::Child, time::timeout};

use super::{
    Client, ClientOptions, Command, DEADLINE, Error, Facts, Frame, Frames, Server, SessionId,
    Version,
    gate::{Anchor, Gate},
    notification::text,
    query::Variables,
};

/// How the name of every connection's private session begins.
pub const PRIVATE_SESSION_PREFIX: &str = "_loop-";

/// How to connect. Start from `default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Connect {
    /// The options of the connection's [`Client`].
    pub client: ClientOptions,
    /// Receive `%output` for the private session's panes. Before tmux 3.8, respawning such a pane
    /// can then crash the server.
    pub pane_output: bool,
}

/// An attached control client. Dropping it detaches too, but only [`Self::close`] waits until
/// nothing of it is left.
#[derive(Debug)]
pub struct Connection {
    client: Client,
    session: SessionId,
    version: Version,
    process: Child,
    _anchor: Anchor,
}

impl Server {
    /// Connects to the running server that [`Self::look`] found.
    pub async fn connect(
        &self,
        facts: &Facts,
        options: Connect,
    ) -> Result<(Connection, Frames), Error> {
        facts.check(&[])?;
        let program = self.program().await?.ok_or(Error::Closed)?;
        self.attach(&program, never_start(&facts.version), &self.environment, options).await
    }

    /// Starts a server with the `tmux` on `environment`'s `PATH`, and connects to it. The server
    /// keeps `environment`, and hands it to every pane.
    pub async fn start(
        &self,
        environment: Vec<(OsString, OsString)>,
        options: Connect,
    ) -> Result<(Connection, Frames), Error> {
        self.attach(Path::new("tmux"), &[], &environment, options).await
    }

    async fn attach(
        &self,
        program: &Path,
        flags: &[&str],
        environment: &Variables,
        options: Connect,
    ) -> Result<(Connection, Frames), Error> {
        let unique = uuid::Uuid::new_v4().as_fields().0;
        let name = format!("{PRIVATE_SESSION_PREFIX}{}-{unique:x}", std::process::id());
        let mut gate = Gate::new()?;
        let create = gate.command(&name, &format!("{name} #{{session_id}} #{{version}}"));
        let output = self.run(program, flags, &create, environment).await?;
        let created = text(&output.stdout).lines().find_map(|line| {
            let (session, version) = line.strip_prefix(&name)?.trim().split_once(' ')?;
            Some((session.parse::<SessionId>().ok()?, Version::parse(version)))
        });
        let (session, version) = created.ok_or_else(|| Error::of_call(&output))?;
        let overdue = |_| Error::Timeout(DEADLINE);
        timeout(DEADLINE, gate.closed()).await.map_err(overdue)??;

        let mut attach = Command::new("attach-session").word("-E").target(session);
        if version.has_client_flags() && !options.pane_output {
            attach = attach.word("-f").word("no-output");
        }
        let (pty, process) = self.spawn_client(&version, &gate, &attach, environment).await?;
        let (client, mut frames) = Client::new(pty, options.client);
        timeout(DEADLINE, greeting(&mut frames)).await.map_err(overdue)??;
        let anchor = timeout(DEADLINE, gate.open()).await.map_err(overdue)??;
        tracing::debug!(%version, %session, "attached");
        Ok((Connection { client, session, version, process, _anchor: anchor }, frames))
    }

    async fn spawn_client(
        &self,
        version: &Version,
        gate: &Gate,
        attach: &Command,
        fallback: &Variables,
    ) -> Result<(pty_process::Pty, Child), Error> {
        let program = self.program().await?.ok_or(Error::Closed)?;
        let (pty, terminal) = pty_process::open().map_err(io::Error::other)?;
        // Until the client sets raw mode itself, the pty would echo what we send.
        let mut modes = tcgetattr(&terminal).map_err(io::Error::from)?;
        modes.make_raw();
        tcsetattr(&terminal, OptionalActions::Now, &modes).map_err(io::Error::from)?;
        let locating = fallback.iter().filter(|(name, _)| name == "PATH");
        let client = if version.control_client_ends_on_hangup() {
            pty_process::Command::new(&program)
        } else {
            pty_process::Command::new("/bin/sh").args(["-c", &gate.leash(), "sh"]).arg(&program)
        };
        // As its controlling terminal, the pty hangs the client up if we die or give up. It is not
        // killed on drop: before tmux 3.7, a client killed while it identifies itself takes the
        // server with it. In a session of its own, it is out of reach of Ctrl-C.
        let process = client
            .args(["-u", "-CC"])
            .args(never_start(version))
            .arg("-S")
            .arg(&self.socket)
            .args(attach.to_argv()?)
            .env_clear()
            .envs(locating.chain(&self.environment).cloned())
            .spawn(terminal)
            .map_err(|error| Error::Program(program, Arc::new(io::Error::other(error))))?;
        Ok((pty, process))
    }
}

/// Without `-N`, a server that has just ended would be started again.
fn never_start(version: &Version) -> &'static [&'static str] {
    if version.has_client_flags() { &["-N"] } else { &[] }
}

/// Waits for the block that answers `attach-session`, by when the client is fully identified.
async fn greeting(frames: &mut Frames) -> Result<(), Error> {
    let mut complaint = Error::Closed;
    while let Some(frame) = frames.recv().await {
        match frame {
            Frame::Block(block) if block.failed => {
                return Err(Error::Refused(text(&block.lines.concat())));
            }
            Frame::Block(_) => return Ok(()),
            Frame::Text(line) => complaint = Error::Refused(text(&line)),
            Frame::Notification(_) => {}
        }
    }
    Err(complaint)
}

impl Connection {
    /// The handle that sends commands.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The private session.
    pub fn session(&self) -> SessionId {
        self.session
    }

    /// The server's version.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Removes the private session, and waits for the client to end. A pane that somebody else has
    /// opened there stays, and the session with it.
    pub async fn close(mut self) {
        let count = Command::new("display-message")
            .word("-p")
            .target(self.session)
            .word("#{session_windows} #{window_panes}");
        if self.client.run(count.public_reply()).await.is_ok_and(|reply| reply.text() == "1 1") {
            // Its reply may never come: the client is dismissed along with the session.
            let _ = self.client.run(Command::new("kill-session").target(self.session)).await;
            let ended = async { tokio::join!(self.client.closed(), self.process.wait()) };
            let _ = timeout(Duration::from_secs(2), ended).await;
        }
        let _ = self.process.kill().await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Any gentler signal can hang a server that still has output for the client.
        let _ = self.process.start_kill();
    }
}
