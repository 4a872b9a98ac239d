//! Environments whose values cannot be printed, and the files and commands that declare them.
//!
//! ```
//! let declared = loop_tmux::env::parse(b"export TOKEN='made-up'  # rotated monthly\n")?;
//! let token = declared.values.get("TOKEN").unwrap();
//! assert_eq!(token.expose(), "made-up");
//! assert_eq!(format!("{token:?}"), token.fingerprint().to_string());
//! # Ok::<(), loop_tmux::env::Diagnostic>(())
//! ```

mod declared;
mod doubts;
mod environment;
mod format;
mod grammar;
mod json;
mod secret;
mod shell;
mod source;
pub(crate) mod token;

pub use declared::{Declared, Diagnostic, MAX_ASSIGNMENT, RESERVED, Reason, is_name};
pub use environment::Environment;
pub use format::parse;
pub use secret::{Fingerprint, Secret};
pub use source::{MAX_SOURCE, Source, SourceError};
