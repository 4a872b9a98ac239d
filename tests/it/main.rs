//! Tests against real tmux and real processes, a file per behaviour.

mod control;
mod env;
mod sandbox;
mod support;
