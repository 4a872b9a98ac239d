//! What runs where, and whose it is.

mod activity;
pub mod command;
pub(super) mod entry;
mod life;
pub mod locate;
mod located;
pub(super) mod naming;
pub(super) mod roster;
mod running;
mod scene;
pub mod sessions;
pub(super) mod survey;

pub use activity::{TYPING_SECONDS, work_shown};
pub use life::Life;
pub use located::Located;
pub use running::{Running, SESSION_VARIABLE, TYPED_VARIABLE};
pub use scene::Scene;
