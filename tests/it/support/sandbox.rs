//! A throwaway machine: its own home, PATH, environment and tmux socket.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use super::process::{self, Signal};
use super::wait::{PATIENCE, wait_for, wait_up_to};

/// All of the machine's programs that a sandbox can find by name.
const UTILITIES: &[&str] = &[
    "bash", "cat", "chmod", "cp", "env", "false", "fish", "git", "head", "kill", "ln", "mkdir",
    "mkfifo", "mv", "nohup", "printf", "prlimit", "rm", "rmdir", "seq", "setpriv", "setsid", "sh",
    "sleep", "stty", "tail", "timeout", "touch", "true", "uname", "yes", "zsh",
];

/// The first `name` on the PATH that the tests were started with.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// The tmux under test: `LOOP_TEST_TMUX`, else the one on the PATH.
pub fn tmux_program() -> PathBuf {
    let chosen = std::env::var_os("LOOP_TEST_TMUX").filter(|path| !path.is_empty());
    let program = chosen.map(PathBuf::from).or_else(|| find_program("tmux"));
    let program = program.expect("tmux is not installed; scripts/test installs it");
    program.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", program.display()))
}

/// A temporary folder, and commands that can see nothing else. Dropping it ends its processes.
#[derive(Debug)]
pub struct Sandbox {
    root: PathBuf,
    env: BTreeMap<OsString, OsString>,
    _folder: TempDir,
}

impl Sandbox {
    /// The tmux server is not started yet.
    pub fn new() -> Self {
        Self::with_tmux(&tmux_program())
    }

    pub fn with_tmux(tmux: &Path) -> Self {
        // Not $TMPDIR, which may be long: a socket's path has 108 bytes.
        let folder = tempfile::Builder::new().prefix("lt-").tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut sandbox = Self { root, env: BTreeMap::new(), _folder: folder };
        let sockets = sandbox.socket().parent().unwrap().to_owned();
        for folder in [sandbox.home(), sandbox.bin(), sandbox.path("tmp"), sockets] {
            DirBuilder::new().mode(0o700).create(folder).unwrap();
        }
        symlink(tmux, sandbox.bin().join("tmux")).unwrap();
        for name in UTILITIES {
            if let Some(program) = find_program(name) {
                symlink(program, sandbox.bin().join(name)).unwrap();
            }
        }
        sandbox.set_env("HOME", sandbox.home());
        sandbox.set_env("PATH", sandbox.bin());
        sandbox.set_env("TMPDIR", sandbox.path("tmp"));
        sandbox.set_env("TMUX_TMPDIR", sandbox.root.clone());
        sandbox.set_env("SHELL", "/bin/sh");
        sandbox.set_env("LANG", "C.UTF-8");
        sandbox
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// The only folder on the sandbox's PATH.
    pub fn bin(&self) -> PathBuf {
        self.path("bin")
    }

    /// The socket that tmux picks by itself in the sandbox's environment.
    pub fn socket(&self) -> PathBuf {
        self.path(format!("tmux-{}/default", rustix::process::getuid().as_raw()))
    }

    /// The whole environment of the sandbox's commands.
    pub fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    /// Replaces a private file in one step, making its folders. Returns the full path.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.path(relative);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let draft = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        fs::write(&draft, content).unwrap();
        draft.persist(&file).unwrap();
        file
    }

    /// A file's text, or nothing while it does not exist.
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(relative)).unwrap_or_default()).into_owned()
    }

    /// Puts a shell script on the sandbox's PATH.
    pub fn install_script(&self, name: &str, body: &str) -> PathBuf {
        let draft = self.write(format!("{name}.draft"), format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&draft, Permissions::from_mode(0o755)).unwrap();
        let script = self.bin().join(name);
        let _ = fs::remove_file(&script);
        // A file that this process wrote may still be open in another thread's fork, and could
        // not be run (ETXTBSY). A copy made by a child never is.
        assert!(self.command("cp").arg(&draft).arg(&script).status().unwrap().success());
        fs::remove_file(draft).unwrap();
        script
    }

    /// A command that starts in the sandbox, on its environment alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    /// A tmux client of the sandbox's socket, to add arguments to.
    pub fn tmux_command(&self) -> Command {
        let mut command = self.command(self.bin().join("tmux"));
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.socket());
        command
    }

    /// Runs plain tmux, whether or not it succeeds.
    pub fn try_tmux(&self, args: &[&str]) -> Output {
        self.tmux_command().args(args).output().expect("tmux can be run")
    }

    /// Runs plain tmux, which must succeed. Returns its output less the final line ends.
    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        let output = self.try_tmux(args);
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "tmux {args:?}: {complaint}");
        String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
    }

    /// Whether the tmux under test is this version or a later one.
    pub fn tmux_is_at_least(&self, major: u32, minor: u32) -> bool {
        let version = self.tmux(&["-V"]);
        let numbers = version.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u32>);
        numbers.collect::<Vec<_>>() >= vec![major, minor]
    }

    /// Starts the server with one idle 150x50 session, `operator`. Returns the server's pid.
    pub fn start_server(&self) -> u32 {
        self.start_server_with(&[])
    }

    /// The same, with more variables in the server's environment.
    pub fn start_server_with(&self, variables: &[(&str, &str)]) -> u32 {
        let mut tmux = self.tmux_command();
        tmux.envs(variables.iter().copied());
        tmux.args(["new-session", "-d", "-s", "operator", "-x", "150", "-y", "50"]);
        let output = tmux.args(["sleep", "86400"]).output().expect("tmux can be run");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        self.tmux(&["display-message", "-p", "#{pid}"]).parse().unwrap()
    }

    /// The pid of whichever server listens on the socket now, even a suspended one.
    pub fn server_pid(&self) -> Option<u32> {
        let stream = UnixStream::connect(self.socket()).ok()?;
        let peer = rustix::net::sockopt::socket_peercred(&stream).ok()?;
        peer.pid.as_raw_nonzero().get().try_into().ok()
    }

    /// Ends the server as `kill-server` does, and waits until it has gone.
    pub fn kill_server(&self) {
        self.end_server(|_| drop(self.try_tmux(&["kill-server"])));
    }

    /// Ends the server with no chance to tidy up, and waits until it has gone.
    pub fn crash_server(&self) {
        self.end_server(|server| process::signal(server, process::Signal::KILL));
    }

    fn end_server(&self, end: impl FnOnce(u32)) {
        let server = self.server_pid().expect("a server is running");
        end(server);
        // A pane that was just forked keeps the socket open until it execs.
        wait_for("the server to exit", || {
            !process::alive(server) && self.server_pid() != Some(server)
        });
    }

    /// Every live process that was started in the sandbox.
    pub fn processes(&self) -> Vec<u32> {
        // A test may listen on the socket itself, and its descendants include other sandboxes.
        let server = self.server_pid().filter(|&pid| pid != std::process::id());
        process::rooted_in(&self.root, server)
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Sandbox {
    // Nothing may outlive the folder: once TMUX_TMPDIR is gone, tmux falls back on /tmp.
    fn drop(&mut self) {
        wait_up_to(PATIENCE, || {
            let survivors = self.processes();
            survivors.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            survivors.is_empty()
        });
    }
}
