//! A server whose socket has been removed, as by a cleaner of `/tmp`, lives on with its agents.

use std::{fs::DirBuilder, io, os::unix::fs::DirBuilderExt, path::Path};

use crate::{
    control::{DEADLINE, Error},
    process::{Process, poll_until},
};

/// If a server still listens on a socket that is gone, has it make the socket again.
pub async fn restore(socket: &Path) -> Result<(), Error> {
    let is_there = || socket.try_exists().unwrap_or(true);
    let Some(server) = (!is_there()).then(|| Process::listening_on(socket, "tmux")).flatten()
    else {
        return Ok(());
    };
    let restored = async {
        DirBuilder::new().recursive(true).mode(0o700).create(socket.parent().unwrap_or(socket))?;
        server.prod()?;
        let silent =
            format!("it is gone, and the server (pid {}) does not make it again", server.pid);
        let is_back = poll_until(DEADLINE, async || is_there() || !server.is_alive()).await;
        is_back.then_some(()).ok_or(io::Error::other(silent))
    };
    restored.await.map_err(|error| Error::Socket(socket.into(), error.into()))
}
