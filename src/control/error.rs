use std::{io, path::PathBuf, process::Output, sync::Arc, time::Duration};

/// Why tmux could not be asked, or what it refused.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// tmux answered with `%error`. The connection is still good.
    #[error("tmux refused: {0}")]
    Refused(String),
    /// Nothing was sent: tmux would have cut the argument short.
    #[error("an argument holds a NUL byte, which tmux cannot carry")]
    Nul,
    /// The server went silent. A command that timed out may still run later.
    #[error("tmux did not answer within {} s", .0.as_secs_f32())]
    Timeout(Duration),
    /// The client was detached, or the server ended.
    #[error("the connection to tmux closed")]
    Closed,
    /// A line passed [`MAX_LINE`](super::MAX_LINE), or a block [`MAX_BLOCK`](super::MAX_BLOCK).
    #[error("tmux sent a line or a reply of more than {} MiB", .0 >> 20)]
    TooLong(usize),
    /// The `tmux` program could not be run.
    #[error("cannot run {path}: {1}", path = .0.display())]
    Program(PathBuf, Arc<io::Error>),
    /// The socket exists, but cannot be used.
    #[error("cannot reach tmux at {path}: {1}", path = .0.display())]
    Socket(PathBuf, Arc<io::Error>),
    /// The server's pids and files are not ours to see.
    #[error("the tmux server belongs to another user or container")]
    Foreign,
    /// Creating any session would crash this server.
    #[error("`window-size manual` makes this version of tmux crash when a session is created")]
    ManualWindowSize,
    /// A `command-alias` changes the meaning of a command that the connection needs.
    #[error("tmux's `command-alias` option redefines `{0}`")]
    Aliased(String),
    /// The transport failed.
    #[error(transparent)]
    Io(Arc<io::Error>),
}

impl Error {
    /// Why a plain `tmux` call gave no answer.
    pub(crate) fn of_call(output: &Output) -> Self {
        // Hooks complain first; the last line is about our own command.
        let complaints = String::from_utf8_lossy(&output.stderr);
        complaints.lines().last().map_or(Self::Closed, |reason| Self::Refused(reason.to_owned()))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // A pty whose other side has gone ends with EIO rather than EOF.
        let hung_up = rustix::io::Errno::from_io_error(&error) == Some(rustix::io::Errno::IO);
        if hung_up || error.kind() == io::ErrorKind::BrokenPipe {
            Self::Closed
        } else {
            Self::Io(Arc::new(error))
        }
    }
}
