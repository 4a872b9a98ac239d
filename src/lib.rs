//! Restarts the coding agents in tmux on rotated credentials, without losing a conversation.
//!
//! This is the library behind the `loop` command. Two parts of it stand alone:
//!
//! - [`control`] speaks tmux's control protocol.
//! - [`env`](mod@env) reads env files into values that cannot be printed by accident.
//!
//! The rest is the command itself, behind the default feature `cli`. `docs/architecture.md` maps it.

pub mod control;
pub mod env;

#[cfg(feature = "cli")]
mod argv;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod commands;
#[cfg(feature = "cli")]
mod failure;
#[cfg(feature = "cli")]
mod harness;

#[cfg(feature = "cli")]
mod model;
#[cfg(feature = "cli")]
mod observe;
#[cfg(feature = "cli")]
mod plan;
#[cfg(feature = "cli")]
mod process;
#[cfg(feature = "cli")]
mod roll;
#[cfg(feature = "cli")]
mod secrecy;
#[cfg(feature = "cli")]
mod site;
#[cfg(feature = "cli")]
mod store;
#[cfg(feature = "cli")]
mod the_loop;
#[cfg(feature = "cli")]
mod tmux;
