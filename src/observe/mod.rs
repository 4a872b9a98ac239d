//! Every read of tmux, `/proc`, the sources and the agents' files. Nothing here changes anything.
//!
//! [`observe`] finds each session's pane and process, and [`Observation::compare`] adds how each
//! differs from its source. What only a restart needs, a [`WayBack`], is read session by session.

mod activity;
pub mod adoption;
mod changes;
mod choices;
mod command;
mod direnv;
mod expected;
mod facts;
mod kept;
mod launch;
pub mod leftovers;
pub mod locate;
mod observation;
mod observed;
pub mod places;
mod program;
pub mod remember;
mod running;
pub mod sessions;
pub mod sources;
mod survey;
mod way_back;

pub use activity::{Glance, work, work_shown};
pub use changes::Changes;
pub use direnv::Direnv;
pub use expected::{Expected, handed_before};
pub use facts::{Conversation, Facts, ProcessFacts};
pub use kept::Holder;
pub use launch::{Launch, Resume};
pub use observation::{Observation, observe, observe_settled, recount};
pub use observed::{Observed, Whereabouts, ignored_by};
pub use running::Running;
pub use sources::Sources;
pub use survey::Survey;
pub use way_back::WayBack;
