//! `loop`'s own commands and queries, on top of [`control`](crate::control).

mod connection;
mod endpoint;
pub mod panes;
pub mod paste;
pub mod screens;

pub use connection::{COMMANDS, Spawn, Tmux, save_screen, set_input, set_pane_option, undoing};
pub use endpoint::{Endpoint, meanwhile};
pub use panes::Pane;
