//! What an agent should hold.

pub(super) mod choose;
mod direnv;
mod expected;
mod kept;
pub mod sources;

pub use direnv::Direnv;
pub use expected::{Basis, Expected};
pub use kept::{Holder, handed_before};
pub use sources::Sources;
