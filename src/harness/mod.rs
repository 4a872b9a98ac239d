//! What `loop` knows of each kind of agent: how to recognise it, which conversation it is on, and
//! how to resume that conversation.
//!
//! Each kind is a [`Spec`], read from a table in `shipped/` or in the config. A few have hooks too,
//! for what a table cannot say. These programs change weekly, so their files are read leniently, and
//! where a fact is missing the answer is a [`Doubt`], which leaves the agent running.

mod aider;
mod arguments;
mod backwards;
mod claude;
mod codex;
mod expression;
mod files;
mod hooks;
mod keep;
mod key_files;
mod kinds;
mod limit;
mod moment;
mod patterns;
mod question;
mod removal;
mod screen;
mod settings;
mod spec;
mod terms;
mod trails;
mod transcripts;
mod trial;

pub use files::{Cached, Stamp, stamp, version_of};
pub use keep::{Bookmark, Choices};
pub use kinds::{COMMAND, DEFAULT, GITHUB_TOKENS, Harness, Harnesses, is_built_in};
pub use limit::Refusal;
pub use moment::{Momentary, at_one_moment};
pub use question::Question;
pub use removal::Removal;
pub use screen::{Screen, Shown};
pub use settings::{Override, ReadOnce};
pub use spec::Spec;
pub use terms::{Agent, Daemon, Doubt, Known, Lifetime, Opening, Sign, Tie, is_conversation_id};
pub use trial::{Answer, Trial, Trier};
