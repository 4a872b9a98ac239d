//! What `loop` reads from and keeps on disk. No value is ever among it.

pub mod baseline;
mod config;
mod events;
mod files;
mod known_value;
mod ledger;
mod locks;
mod record;
mod rule;
mod secrets;
mod state;
mod text;
mod tuning;

pub use config::Config;
pub use events::{Event, Events, Subject};
pub use files::{read_text, resolve};
pub use known_value::KnownValue;
pub use ledger::Ledger;
pub use locks::{Lock, Role};
pub use record::{
    Baseline, Intent, Keeper, Kept, Origin, Place, Record, check_session_name, is_name_character,
    is_session_name,
};
pub use rule::Rule;
pub use secrets::{Secrets, Trace};
pub use state::State;
pub use text::{ClearedCommand, Text};
pub use tuning::{Delivery, Seconds, Tuning};
