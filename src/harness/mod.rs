//! What `loop` knows of each agent CLI: how to recognise it, which conversation it is on, and how
//! to resume that conversation.
//!
//! These programs change weekly. Their files are read leniently, and where a fact is missing the
//! answer is a [`Doubt`], which leaves the agent running.

mod claude;
mod claude_settings;
mod codex;
mod command_line;
mod configured;
mod files;
mod flags;
mod question;
mod rollouts;
pub mod screen;
mod shell_code;

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsString,
    path::{Path, PathBuf},
    rc::Rc,
};

pub use command_line::{
    CommandLine, LAUNCH, Word, base_name, is_interactive_shell, launcher_arguments, shell_code,
    simple_words,
};
pub use configured::Spec;
pub use files::{Cached, Override, ReadOnce, Stamp, at_one_moment, stamp, version_of};
use files::{home_folder, read_json, records_backwards};
pub use flags::{Arguments, Flags};
pub use question::Question;
pub use shell_code::Code;

use self::screen::{Screen, Shown};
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

pub trait Harness {
    fn name(&self) -> &str;

    /// File names, or pieces of a path, by which its program is known. The first is its command.
    fn programs(&self) -> &[String];

    fn flags(&self) -> &Flags;

    /// The conversation that it is on now. Those that sessions have `recorded` are never guessed.
    fn conversation(
        &self,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt>;

    /// The conversation that a process was on when it was killed, if it left word.
    fn last_conversation(
        &self,
        _process: Process,
        _cwd: &Path,
        _env: &Environment,
    ) -> Option<String> {
        None
    }

    /// Whether a process on `env` would find the conversation. `agent` is the one it replaces.
    fn check_resumable(
        &self,
        id: &str,
        cwd: &Path,
        env: &Environment,
        agent: Option<&Agent>,
    ) -> Result<(), Doubt>;

    /// Everything after the program's name.
    fn arguments(&self, kept: &Arguments, opening: &Opening, prompt: Option<&str>)
    -> Vec<OsString>;

    /// The conversation that a command line names.
    fn named_conversation(&self, arguments: &Arguments) -> Option<String>;

    /// Whether a new conversation can be given its id in advance.
    fn assigns_ids(&self) -> bool;

    /// False for a program that finds its history by itself, and so always opens as `Fresh(None)`.
    fn needs_ids(&self) -> bool {
        true
    }

    /// Brings the flags of a resume in line with what was chosen inside conversation `id`. An agent
    /// may write that down only as it exits, so this is asked after the stop.
    fn carry_over(&self, _kept: &mut Arguments, _id: &str, _cwd: &Path, _env: &Environment) {}

    /// `conversation` finds the one that it is on, which may take a while.
    fn sign(&self, agent: &Agent, conversation: &dyn Fn() -> Option<String>) -> Sign;

    fn read_screen(&self, screen: &Screen) -> Shown {
        screen::any_agent(screen)
    }

    /// Whether this is the file in which it hands its prompt to an editor.
    fn is_draft(&self, _file: &Path) -> bool {
        false
    }

    /// A process of the table that says it is on this conversation.
    fn holder(
        &self,
        _id: &str,
        _cwd: &Path,
        _env: &Environment,
        _table: &Table,
    ) -> Option<Process> {
        None
    }

    /// How it is asked for its conversation, if only that tells for certain.
    fn question(&self) -> Option<&Question> {
        None
    }

    fn manners(&self) -> Manners {
        Manners::default()
    }

    /// Whether a resumed agent has read its history in. Some show their prompt before that.
    fn has_loaded(&self, _agent: &Agent, _id: &str) -> bool {
        true
    }

    /// Whether its own files say that this process is one of its kind, whatever that is called.
    fn claims(&self, _agent: &Agent) -> bool {
        false
    }

    /// What ties it to other processes, so that a restart of its pane would lose something.
    fn tie(&self, _agent: &Agent) -> Option<Tie> {
        None
    }

    /// The folder to start it in, where that is not the one it is in now.
    fn start_folder(&self, _agent: &Agent) -> Option<PathBuf> {
        None
    }

    fn daemon(&self, _agent: &Agent) -> Option<Daemon> {
        None
    }

    /// What its own settings set over its environment. Of two for one name, the later wins.
    fn overrides(&self, _agent: &Agent) -> Vec<Override> {
        Vec::new()
    }

    /// The variable whose key it would not use, since somebody said no to that, and the file that
    /// remembers the answer.
    fn refused_key(&self, _env: &Environment, _cwd: &Path) -> Option<(&'static str, PathBuf)> {
        None
    }

    /// At its question about a new key, and at no other, whether yes is the selected answer.
    fn key_question(&self, _screen: &Screen) -> Option<bool> {
        None
    }

    fn read_once(&self, _agent: &Agent) -> Vec<ReadOnce> {
        Vec::new()
    }

    /// The version that the process itself says it is.
    fn running_version(&self, _agent: &Agent) -> Option<String> {
        None
    }

    /// What is out of date about it that `loop` leaves to the operator, and the cure.
    fn advice(&self, _agent: &Agent) -> Option<String> {
        None
    }

    /// Variables that say where its conversations are kept.
    fn folder_variables(&self) -> Vec<String> {
        Vec::new()
    }

    /// A file that changes when its conversation or activity does.
    fn witness(&self, _agent: &Agent) -> Option<PathBuf> {
        None
    }

    /// What KILL, rather than TERM, may have cost.
    fn cost_of_kill(&self) -> Option<&'static str> {
        None
    }
}

impl dyn Harness + '_ {
    /// Splits the command line of an interactive agent of this kind.
    pub fn recognise(&self, argv: &[OsString]) -> Option<CommandLine> {
        CommandLine::of_process(argv, self.programs()).filter(|line| self.is_interactive(line))
    }

    /// Like [`Self::recognise`], for a typed command in which a wrapper may come first.
    pub fn recognise_typed(&self, argv: &[OsString]) -> Option<CommandLine> {
        let in_code = || {
            Code::of(argv, self.programs())
                .filter(|_| shell_code(argv) == argv.last().map(|last| &**last))?
                .as_wrapper(self.programs())
        };
        CommandLine::of_command(argv, self.programs())
            .or_else(in_code)
            .filter(|line| self.is_interactive(line))
    }

    fn is_interactive(&self, line: &CommandLine) -> bool {
        self.flags().is_interactive(&self.flags().parse(&line.args))
    }
}

/// The harness of a program that simply runs again.
pub const COMMAND: &str = "command";
/// Harnesses that are code, and so cannot be redefined by a config.
pub const BUILT_IN: [&str; 3] = ["claude", "codex", COMMAND];

/// Every agent harness. [`COMMAND`] is the absence of one.
pub struct Harnesses(Vec<Rc<dyn Harness>>);

impl Harnesses {
    pub fn new(configured: &BTreeMap<String, Spec>) -> Self {
        let mut specs = configured::shipped();
        specs.extend(configured.clone());
        let mut all: Vec<Rc<dyn Harness>> =
            vec![Rc::new(claude::Claude::new()), Rc::new(codex::Codex::new())];
        all.extend(
            specs
                .into_iter()
                .map(|(name, spec)| Rc::new(configured::Configured::new(name, spec)) as _),
        );
        Self(all)
    }

    pub fn get(&self, name: &str) -> Option<&Rc<dyn Harness>> {
        self.0.iter().find(|harness| harness.name() == name)
    }

    pub fn all(&self) -> &[Rc<dyn Harness>] {
        &self.0
    }
}

/// Whether this can go on a command line and into a path as a conversation's id.
pub fn is_conversation_id(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}
