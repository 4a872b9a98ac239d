//! What a step is handed.

mod context;
mod keyboards;
pub mod launcher;
mod lookout;
pub mod own_program;
mod pace;
mod toolbox;
pub mod typing;

pub use context::Context;
pub use keyboards::Keyboards;
pub use lookout::BUSY_POLL;
pub use pace::{Core, Cores};
pub use toolbox::Tools;
