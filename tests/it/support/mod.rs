//! What the tests, the soak and the benchmark share. Nothing here needs libtest.
//!
//! A [`Sandbox`] is a throwaway machine with tmux. A [`World`] adds an env file, stand-in agents
//! and the means to run `loop`. Its facts come from the agents' own log and from `/proc`, never
//! from the product's code.

// Each program that includes this module uses a different part of it.
#![allow(dead_code, unused_imports)]

mod agents;
mod deployment;
mod lagging;
mod leaks;
pub mod process;
mod programs;
#[path = "../../../fixtures/agent/protocol.rs"]
pub mod protocol;
mod run;
mod sandbox;
mod screens;
mod seeded;
mod wait;
mod world;

pub use agents::{Agent, Live};
pub use deployment::{DEPLOYMENT_CONFIG, REGISTRY, tmux_target};
pub use lagging::Lagging;
pub use process::Signal;
pub use programs::{checkout, fixture_program, loop_program};
pub use protocol::{Event, Habit, fingerprint};
pub use run::{Run, Running};
pub use sandbox::{Sandbox, find_program, tmux_program};
pub use screens::capture;
pub use seeded::seeded;
pub use wait::{PATIENCE, cannot_run, lag, wait_for, wait_for_eq, wait_up_to};
pub use world::{
    CONFIG, DIALOG, ENV_FILE, FATAL, NEW, NEWER, OLD, REJECTED, SECRETS, STATE, UNHEARD, World,
};
