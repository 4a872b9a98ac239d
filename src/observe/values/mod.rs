//! What an agent should hold.

pub(super) mod choose;
mod expected;
mod kept;
pub mod project;
pub mod sources;

pub use expected::{Basis, Expected};
pub use kept::{Holder, handed_before};
pub use project::ProjectTools;
pub use sources::Sources;
