//! Tests against real tmux and real processes, a file per behaviour.

mod sandbox;
mod support;
