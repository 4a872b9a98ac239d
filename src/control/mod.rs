//! tmux's control protocol, usable without the rest of this crate.
//!
//! There are three layers. [`Codec`] turns bytes into [`Frame`]s and does no I/O. [`Client`]
//! pipelines [`Command`]s over any `AsyncRead + AsyncWrite`. [`Server::connect`] supplies the real
//! transport: a `tmux -CC` client on a pty, attached in a way that cannot crash the server.
//! A [`Recorder`] writes a connection down, and a [`Replay`] plays it back to a client.
//!
//! ```
//! use loop_tmux::control::{Command, Connect, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let server = Server::new(folder.path().join("socket"));
//! let environment = [
//!     ("HOME".into(), folder.path().into()),
//!     ("PATH".into(), std::env::var_os("PATH").unwrap_or_default()),
//! ];
//! // For a server that is already running: `server.look(None)`, then `server.connect(..)`.
//! let (connection, _frames) = server.start(environment.into(), Connect::default()).await?;
//!
//! let text = "#{not_a_format}; $HOME";
//! let set = Command::new("set-option").word("-g").word("@note").arg(text);
//! let show = Command::new("show-options").word("-gv").word("@note");
//! let reply = connection.client().run(set.then(show)).await?;
//! assert!(reply.text().starts_with("#{not_a_format}; "));
//!
//! connection.close().await;
//! # Ok(())
//! # }
//! ```

mod client;
mod codec;
mod command;
mod connect;
mod error;
mod gate;
mod ids;
mod lease;
mod notification;
mod query;
mod recorder;
mod replay;
mod transcript;
mod version;

pub use client::{Client, ClientOptions, Frames, Reply};
pub use codec::{Block, Codec, Frame, MAX_BLOCK, MAX_LINE};
pub use command::Command;
pub use connect::{Connect, Connection, PRIVATE_SESSION_PREFIX};
pub use error::Error;
#[cfg(feature = "cli")]
pub(crate) use gate::ANCHOR_SCRIPT;
pub use ids::{InvalidId, PaneId, SessionId, WindowId};
pub use notification::Notification;
pub use query::{Facts, Look, Server};
pub use recorder::Recorder;
pub use replay::Replay;
pub use transcript::{Damage, Entry, Message, Transcript};
pub use version::Version;

/// How long a server may stay silent before it counts as not answering.
pub const DEADLINE: std::time::Duration = std::time::Duration::from_secs(10);
