//! What an agent should hold.

pub(super) mod choose;
mod expected;
mod kept;
pub mod project;
mod retired;
pub mod sources;

pub use expected::{Basis, Expected};
pub use kept::{Holder, handed_before};
pub use project::ProjectTools;
pub use retired::Retired;
pub use sources::Sources;
