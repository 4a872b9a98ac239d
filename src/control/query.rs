//! Finding a server, and asking it things with plain `tmux` calls, which attach nothing.

use std::{
    ffi::OsString,
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Output, Stdio},
    sync::Arc,
};

use tokio::{net::UnixStream, time::timeout};

use super::{Command, DEADLINE, Error, Version, notification::text};

pub(super) type Variables = Vec<(OsString, OsString)>;

/// A tmux server, running or not, known by its socket.
#[derive(Clone)]
pub struct Server {
    pub(super) socket: PathBuf,
    pub(super) environment: Variables,
}

/// What must be known of a running server before connecting to it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Facts {
    /// The server's process.
    pub pid: i32,
    /// The server's version, which need not be that of the `tmux` on `PATH`.
    pub version: Version,
    /// Whether it has any session.
    pub has_sessions: bool,
    /// Whether the global `window-size` is `manual`.
    pub manual_window_size: bool,
    /// The names in the global `update-environment`.
    pub update_environment: Vec<String>,
    /// The command names that `command-alias` defines.
    pub aliases: Vec<String>,
    /// The session of each attached control client.
    pub control_clients: Vec<String>,
}

/// The result of [`Server::look`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Look {
    /// The server's own facts.
    pub facts: Facts,
    /// All that was printed. Hooks print here too, so give each row of a query a marker.
    pub lines: Vec<String>,
}

impl Server {
    /// The server on this socket. Nothing is touched yet.
    pub fn new(socket: impl Into<PathBuf>) -> Self {
        Self { socket: socket.into(), environment: Vec::new() }
    }

    /// The environment of our `tmux` clients, empty by default. A client sends all of it to the
    /// server, which may log it. `TMUX`, `TMUX_PANE` and `TERM` do harm here.
    pub fn client_environment(mut self, variables: Vec<(OsString, OsString)>) -> Self {
        self.environment = variables;
        self
    }

    /// The path of the socket.
    pub fn socket(&self) -> &Path {
        &self.socket
    }

    #[cfg(feature = "cli")]
    pub(crate) fn environment(&self) -> &Variables {
        &self.environment
    }

    /// Reads the server's [`Facts`] and runs `query`, all in one call. `None` means that no server
    /// is running; one that does not answer is an error.
    pub async fn look(&self, query: Option<Command>) -> Result<Option<Look>, Error> {
        let marker = uuid::Uuid::new_v4().simple().to_string();
        let say =
            |what: &str| Command::new("display-message").word("-p").arg(format!("{marker} {what}"));
        let clients = format!("{marker} client #{{client_control_mode}} #{{client_session}}");
        let mut command = say("server #{pid} #{version} #{session_id}")
            .then(Command::new("show-options").word("-gw").word("window-size"))
            .then(Command::new("show-options").word("-g").word("update-environment"))
            .then(Command::new("show-options").word("-s").word("command-alias"))
            .then(Command::new("list-clients").word("-F").arg(clients));
        if let Some(query) = query {
            command = command.then(query);
        }
        let Some(output) = self.call(&command.then(say("done"))).await? else {
            return Ok(None);
        };
        // A failing hook sets the exit code, so only the markers tell how far the call got.
        let lines: Vec<_> = text(&output.stdout).lines().map(String::from).collect();
        let finished = lines.contains(&format!("{marker} done"));
        match Facts::parse(&lines, &marker) {
            // With no session tmux refuses to list anything, and there is nothing to list.
            Some(facts) if finished || !facts.has_sessions => Ok(Some(Look { facts, lines })),
            _ if self.program().await?.is_none() => Ok(None),
            _ => Err(Error::of_call(&output)),
        }
    }

    /// Runs a command in a plain call, or gives `None` if no server is running. Its arguments show
    /// in the process list, and together they must stay under about 16 KB.
    pub async fn call(&self, command: &Command) -> Result<Option<Output>, Error> {
        match self.program().await? {
            Some(program) => self.run(&program, &[], command, &self.environment).await.map(Some),
            None => Ok(None),
        }
    }

    /// The program to use as a client, or `None` if no server is running.
    ///
    /// This is the server's own binary where possible: across 3.6, a client and a server of
    /// different versions hang or crash.
    pub(crate) async fn program(&self) -> Result<Option<PathBuf>, Error> {
        let stream = match UnixStream::connect(&self.socket).await {
            Ok(stream) => stream,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(Error::Socket(self.socket.clone(), Arc::new(error))),
        };
        let peer = stream.peer_cred()?;
        let ours = peer.uid() == rustix::process::getuid().as_raw();
        let pid = peer.pid().filter(|&pid| ours && pid > 0).ok_or(Error::Foreign)?;
        // Under socket activation the listener is the service manager, not tmux.
        let own = PathBuf::from(format!("/proc/{pid}/exe"));
        let is_tmux = |path: PathBuf| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains("tmux"))
        };
        Ok(Some(if own.read_link().is_ok_and(is_tmux) { own } else { "tmux".into() }))
    }

    pub(super) async fn run(
        &self,
        program: &Path,
        flags: &[&str],
        command: &Command,
        environment: &Variables,
    ) -> Result<Output, Error> {
        tracing::trace!(%command, "plain tmux call");
        let argv = command.to_argv()?;
        let mut call = tokio::process::Command::new(program);
        // Without `-u`, tabs and non-ASCII text come back as underscores in the C locale.
        call.arg("-u").args(flags).arg("-S").arg(&self.socket).args(argv);
        call.env_clear().envs(environment.iter().cloned());
        // In a group of its own, Ctrl-C cannot cut a chain of commands in half.
        call.stdin(Stdio::null()).process_group(0).kill_on_drop(true);
        let output =
            timeout(DEADLINE, call.output()).await.map_err(|_| Error::Timeout(DEADLINE))?;
        let output = output.map_err(|error| Error::Program(program.to_owned(), Arc::new(error)))?;
        // What a killed client has printed may be any part of the answer.
        output.status.code().map(|_| output).ok_or(Error::Closed)
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("socket", &self.socket).finish_non_exhaustive()
    }
}

impl Facts {
    fn parse(lines: &[String], marker: &str) -> Option<Self> {
        let after =
            |prefix: String| lines.iter().filter_map(move |line| line.strip_prefix(&prefix));
        let items = |option: &str| {
            after(format!("{option}["))
                .filter_map(|rest| Some(rest.split_once("] ")?.1.trim_matches('"')))
        };
        let mut server = after(format!("{marker} server ")).next()?.split(' ');
        Some(Self {
            pid: server.next()?.parse().ok()?,
            version: Version::parse(server.next()?),
            has_sessions: server.next().is_some_and(|id| !id.is_empty()),
            manual_window_size: lines.iter().any(|line| line == "window-size manual"),
            update_environment: items("update-environment").map(String::from).collect(),
            aliases: items("command-alias")
                .filter_map(|alias| Some(alias.split_once('=')?.0.to_owned()))
                .collect(),
            control_clients: after(format!("{marker} client 1 ")).map(String::from).collect(),
        })
    }

    /// Fails where connecting would crash the server, or where one of `commands`, or of those that
    /// connecting needs, has been redefined.
    pub fn check(&self, commands: &[&str]) -> Result<(), Error> {
        const NEEDED: [&str; 8] = [
            "new-session",
            "set-option",
            "set-hook",
            "run-shell",
            "rename-session",
            "attach-session",
            "display-message",
            "kill-session",
        ];
        if self.manual_window_size && self.version.crashes_on_manual_window_size() {
            return Err(Error::ManualWindowSize);
        }
        let is_used = |alias: &&String| NEEDED.iter().chain(commands).any(|name| name == alias);
        self.aliases.iter().find(is_used).map_or(Ok(()), |alias| Err(Error::Aliased(alias.clone())))
    }
}
