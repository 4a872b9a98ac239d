//! How an agent would return.

mod by_hand;
mod conversation;
mod facts;
mod launch;
pub mod places;
pub mod remember;
mod way_back;

pub use facts::{Conversation, Prospects};
pub use launch::{Launch, Resume};
pub use way_back::WayBack;
