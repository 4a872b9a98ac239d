//! Ctrl-C, TERM, a dropped SSH link and a closed stdout all mean one thing: begin nothing more.
//! So does Ctrl-Z, since a roll that was suspended would leave its agents down.

use std::sync::OnceLock;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Result};

/// The first signal that arrived.
static RECEIVED: OnceLock<SignalKind> = OnceLock::new();

/// From now on these signals cancel the token, and neither they nor output hold the process up.
pub fn cancellation() -> Result<CancellationToken> {
    super::spool::begin().map_err(|error| {
        Failure::refusal(format!("cannot start a thread: {error}"), "check the limit on processes")
    })?;
    let token = CancellationToken::new();
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
        SignalKind::quit(),
        SignalKind::from_raw(Signal::TSTP.as_raw()),
        SignalKind::user_defined1(),
    ] {
        let unhandled = |error| {
            Failure::refusal(
                format!("cannot handle signals: {error}"),
                "check the limit on open files",
            )
        };
        let (mut signals, token) = (signal(kind).map_err(unhandled)?, token.clone());
        tokio::spawn(async move {
            signals.recv().await;
            cancel_as(kind, &token);
        });
    }
    Ok(token)
}

pub fn cancel_as(kind: SignalKind, token: &CancellationToken) {
    let _ = RECEIVED.set(kind);
    token.cancel();
}

/// Whether the signal was the one that `watch --stop` sends.
pub fn was_dismissed() -> bool {
    RECEIVED.get() == Some(&SignalKind::user_defined1())
}

/// 128 plus the signal, if one arrived.
pub fn exit_code() -> Option<u8> {
    RECEIVED.get().and_then(|kind| u8::try_from(128 + kind.as_raw_value()).ok())
}
