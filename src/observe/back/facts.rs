//! What the planner decides on, as plain data.

use std::path::PathBuf;

use crate::{
    harness::{Doubt, Tie},
    model::{Ignored, Skip},
};

/// What stands between a live process and being stopped.
#[derive(Debug, Clone, Default)]
pub struct ProcessFacts {
    pub runs_loop: bool,
    pub in_background: bool,
    pub unreachable: bool,
    pub unreadable: bool,
    pub input_off: bool,
    pub redirected: bool,
    pub confined: bool,
    /// Whether the agent runs below no process of the pane, as behind `docker exec`.
    pub is_elsewhere: bool,
    /// The harness of an agent inside what was taken for a plain command.
    pub hidden_agent: Option<String>,
    pub tie: Option<Tie>,
}

#[derive(Debug, Clone)]
pub enum Conversation {
    /// The program has none, or finds it by itself.
    NotNeeded,
    /// A first start, whose command line says it all.
    AsTyped(Option<String>),
    Resumable(String),
    /// A fork of this one, which has had no message of its own.
    Forked(String),
    /// The agent tells it when asked, which is done just before the stop.
    ToBeAsked,
    /// `fresh_id` is what a new conversation would be called.
    Doubtful {
        doubt: Doubt,
        fresh_id: Option<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Prospects {
    pub name: String,
    pub process: ProcessFacts,
    /// Why no command line can be built.
    pub command: Option<Skip>,
    pub missing_folder: Option<PathBuf>,
    pub missing_program: Option<String>,
    pub missing_file: Option<PathBuf>,
    pub half_installed: bool,
    /// A flag that gives a right, where nothing shows that the agent still has that.
    pub unseen_right: Option<String>,
    /// A declared key that somebody told the agent not to use.
    pub refused_key: Option<Ignored>,
    /// A name whose real value an unresolved reference would replace.
    pub unresolved: Option<String>,
    /// A name whose retired value is on the command line.
    pub retired_in_command: Option<String>,
    pub names: usize,
    /// The length of the list of those names, which is itself a variable.
    pub names_length: usize,
    pub conversation: Conversation,
    /// Another process that is on the conversation.
    pub held_by: Option<i32>,
    /// An unfinished roll was beginning a new conversation.
    pub was_fresh: bool,
    pub has_schedule: bool,
}
