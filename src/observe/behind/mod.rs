//! Why an agent needs a restart.

mod files;
pub mod leftovers;
pub(super) mod program;
mod variables;

pub use files::StartFiles;
pub use variables::stale_causes;
