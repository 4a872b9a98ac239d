//! What a [`Harness`](super::Harness) is asked about, and what it answers.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::{
    argv::Arguments,
    env::Environment,
    process::{Process, Table},
};

/// An agent that runs, or with no processes one that is about to.
#[derive(Clone, Copy)]
pub struct Agent<'a> {
    /// The agent's process, then its children that are the same program (npm's launchers).
    pub processes: &'a [Process],
    pub arguments: &'a Arguments,
    pub cwd: &'a Path,
    pub env: &'a Environment,
    pub title: &'a str,
    pub table: &'a Table,
}

impl<'a> Agent<'a> {
    pub fn next(cwd: &'a Path, env: &'a Environment, table: &'a Table) -> Self {
        static NONE: Arguments =
            Arguments { flags: Vec::new(), operands: Vec::new(), ambiguous: None };
        Self { processes: &[], arguments: &NONE, cwd, env, title: "", table }
    }
}

/// What was known of an agent's conversation before looking.
#[derive(Debug, Clone, Copy)]
pub enum Known<'a> {
    Nothing,
    /// The id that was recorded for this very process, or that its command line gives.
    Id(&'a str),
    /// the-loop's id, which for some agents is not their own.
    Registered(&'a str),
}

impl<'a> Known<'a> {
    pub fn id(self) -> Option<&'a str> {
        if let Self::Id(id) | Self::Registered(id) = self { Some(id) } else { None }
    }
}

/// What is known of a process that cannot be asked.
pub struct Lifetime<'a> {
    pub began: SystemTime,
    /// A conversation that it was on at some time.
    pub known: Option<&'a str>,
    /// Whether no other agent of its kind is known to have shared its folder.
    pub was_alone: bool,
}

/// What an agent's files and title say of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Idle,
    Busy,
    /// In the middle of a turn, with a question for a person.
    Asking,
    /// At a dialog that is no part of a turn.
    Dialog,
    /// Idle, with a task still running.
    Background,
    /// It has not announced itself: it is starting, or sits at a dialog.
    NotReady,
    /// Nothing shows that this program has ever got past its first dialogs here.
    Unseen,
    /// This program gives no signal.
    Unknown,
}

impl Sign {
    /// Whether the agent itself said so.
    pub fn is_announced(self) -> bool {
        !matches!(self, Self::NotReady | Self::Unseen | Self::Unknown)
    }
}

/// Why a conversation cannot be promised back.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error("it has no conversation to resume")]
    NoConversation,
    #[error("conversation {0} has no transcript where the new process would look")]
    NoTranscript(String),
    #[error("conversation {0} has a transcript that its agent could not read back")]
    Damaged(String),
    #[error("it may have moved to another conversation, and nothing shows which one it is on")]
    Unsure,
    #[error("{0} is set, so its conversation is not being saved")]
    NotSaved(&'static str),
    #[error("its conversation is kept in its sandbox's memory, and would end with that")]
    InMemory,
    #[error("its conversation is in {}, and its new values name another folder", .0.display())]
    Elsewhere(PathBuf),
    #[error("the copy of its conversation at {} has messages of its own, so move that away", .0.display())]
    Diverged(PathBuf),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Tie {
    #[error(
        "its conversation was moved to a background job, which a restart of the pane would not reach; end that with `claude stop`, and resume it by hand"
    )]
    ParkedJob,
    #[error("it is part of a team, which would not come back; end the team first")]
    Team,
    #[error(
        "another agent in its folder writes to the same history, and both would come back on all of it; end one of them"
    )]
    SharedHistory,
}

/// What a process says of itself, in a file that bears its pid.
pub struct PidFile {
    pub path: PathBuf,
    pub conversation: Option<String>,
    pub version: Option<String>,
    /// Whether it shows by itself that this very process is an interactive agent.
    pub is_proof: bool,
}

/// How the next process begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Opening {
    Resume(String),
    /// A fork of this conversation, for one that has had no message of its own.
    Fork(String),
    /// A new conversation, under this id where the program can be given one.
    Fresh(Option<String>),
}

impl Opening {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Resume(id) | Self::Fresh(Some(id)) => Some(id),
            Self::Fresh(None) | Self::Fork(_) => None,
        }
    }
}

/// A process outside the pane that makes an agent's requests, on an environment of its own.
#[derive(Debug, Clone)]
pub struct Daemon {
    pub process: Process,
    /// Other processes of the service, which are no session's leftovers.
    pub companions: Vec<Process>,
}

/// Whether this can go on a command line and into a path as a conversation's id.
pub fn is_conversation_id(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
