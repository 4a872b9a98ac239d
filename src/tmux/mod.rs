//! `loop`'s own commands and queries, on top of [`control`](crate::control).

mod buffer;
mod catcher;
mod commands;
pub mod environments;
mod link;
pub mod panes;
mod paste;
pub mod screens;
mod socket;

pub use catcher::{Catcher, spare_buffer};
pub use commands::{
    Spawn, clear_status, save_screen, set_input, set_pane_option, set_status, undoing,
};
pub use link::{COMMANDS, Tmux, has_risky_client, meanwhile};
pub use panes::{DRIFT, Pane, TAG};
pub use paste::{Loaded, paste, paste_alone};
