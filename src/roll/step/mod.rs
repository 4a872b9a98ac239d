//! The work on one agent. Only this folder writes down and clears a record's intent.

mod key_question;
mod launch;
mod mark;
mod placeholder;
mod probe;
mod recovery;
mod run;
mod scope;
mod shell;
mod sleep;
pub mod stop;
mod typed;
pub mod unattended;
pub mod upkeep;
mod verdict;
mod vigil;

pub use run::Run;
pub use verdict::Evidence;
