//! Tests against real tmux and real processes, a file per behaviour.

mod control;
mod env;
mod guard;
mod sandbox;
mod stand_in;
mod support;
