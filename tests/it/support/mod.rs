//! What the tests, the soak and the benchmark share. Nothing here needs libtest.

// Each program that includes this module uses a different part of it.
#![allow(dead_code, unused_imports)]

mod lagging;
pub mod process;
mod sandbox;
mod seeded;
mod wait;

pub use lagging::Lagging;
pub use sandbox::{Sandbox, find_program, tmux_program};
pub use seeded::seeded;
pub use wait::{PATIENCE, lag, wait_for, wait_for_eq, wait_up_to};
