//! Restarts the coding agents in tmux on rotated credentials, without losing a conversation.
//!
//! This is the library behind the `loop` command. Two parts of it stand alone:
//!
//! - [`control`] speaks tmux's control protocol.
//! - [`env`](mod@env) reads env files into values that cannot be printed by accident.
//!
//! The rest is private, and imports run one way: `cli → fleet → store → harness → process → env`.

pub mod cli;
pub mod control;
pub mod env;

mod failure;
mod fleet;
mod harness;
mod process;
mod store;
