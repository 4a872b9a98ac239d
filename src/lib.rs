//! Restarts the coding agents in tmux on rotated credentials, without losing a conversation.

pub mod control;
pub mod env;
