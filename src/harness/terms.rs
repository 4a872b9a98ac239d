//! What a [`Harness`](super::Harness) is asked about, and what it answers.

use std::path::Path;

use super::Arguments;
use crate::{
    env::Environment,
    process::{Process, Table},
};

/// A running agent.
pub struct Agent<'a> {
    /// The agent's process, then its children that are the same program (npm's launchers).
    pub processes: &'a [Process],
    pub arguments: &'a Arguments,
    pub cwd: &'a Path,
    pub env: &'a Environment,
    pub title: &'a str,
    pub table: &'a Table,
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

/// How an agent differs from Claude Code in being started and typed at.
#[derive(Debug, Clone, Copy, Default)]
pub struct Manners {
    /// It may take much longer than usual to show its prompt.
    pub is_slow: bool,
    /// It draws a box around its prompt, which no program can edit with the terminal in line mode.
    pub has_boxed_prompt: bool,
    /// An Enter that follows a paste at once is taken for a new line.
    pub needs_pause: bool,
    /// "Carry on" cannot be given on its command line.
    pub takes_prompt_by_paste: bool,
    /// It overwrites its command line.
    pub hides_flags: bool,
    /// A file names its conversation, so a restart can be checked against that.
    pub names_conversation: bool,
}

/// How the next process begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Opening {
    Resume(String),
    /// A new conversation, under this id where the program can be given one.
    Fresh(Option<String>),
}

impl Opening {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Resume(id) | Self::Fresh(Some(id)) => Some(id),
            Self::Fresh(None) => None,
        }
    }
}

/// A process outside the pane that makes an agent's requests, on an environment of its own.
#[derive(Debug, Clone)]
pub struct Daemon {
    pub process: Process,
    /// Other processes of the service, which are no session's leftovers.
    pub companions: Vec<Process>,
    /// What follows the program's name in the command that restarts it.
    pub restart: &'static [&'static str],
}
