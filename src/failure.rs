//! The error that ends a command: what went wrong, and what to do next.

use std::{fmt::Display, io, path::Path};

use crate::control;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Nothing was touched.
    Refusal,
    /// Something that should work did not.
    Fault,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}; {cure}")]
pub struct Failure {
    pub kind: Kind,
    pub cause: String,
    pub cure: String,
}

impl Failure {
    pub fn refusal(cause: impl Display, cure: impl Display) -> Self {
        Self { kind: Kind::Refusal, cause: cause.to_string(), cure: cure.to_string() }
    }

    pub fn fault(cause: impl Display, cure: impl Display) -> Self {
        Self { kind: Kind::Fault, ..Self::refusal(cause, cure) }
    }

    pub fn unwritable(path: &Path, error: io::Error) -> Self {
        Self::refusal(
            format!("cannot write {}: {error}", path.display()),
            "check the folder's permissions and free space",
        )
    }
}

impl From<control::Error> for Failure {
    fn from(error: control::Error) -> Self {
        use control::Error::*;
        match &error {
            ManualWindowSize => Self::refusal(
                error,
                "run `tmux set -gw window-size latest` first; a single window may stay manual",
            ),
            Aliased(_) => Self::refusal(error, "give that alias another name"),
            Foreign => Self::refusal(error, "run loop as that user, where the server runs"),
            Program(..) => Self::refusal(error, "install tmux 3.2 or later, and put it on PATH"),
            Socket(..) => Self::fault(error, "check the socket, or name another with -S or -L"),
            _ => Self::fault(error, "check that `tmux ls` answers, then run this again"),
        }
    }
}
