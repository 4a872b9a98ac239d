//! What `loop` knows of each agent CLI: how to recognise it, which conversation it is on, and how
//! to resume that conversation.
//!
//! These programs change weekly. Their files are read leniently, and where a fact is missing the
//! answer is a [`Doubt`], which leaves the agent running.

mod backwards;
mod claude;
mod codex;
mod command_line;
mod configured;
mod files;
mod flags;
mod moment;
mod question;
pub mod screen;
mod shell_code;
mod terms;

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
pub use files::{Cached, Override, ReadOnce, Stamp, stamp, version_of};
use files::{home_folder, read_json};
pub use flags::{Arguments, Flags};
pub use moment::{Momentary, at_one_moment};
pub use question::Question;
pub use shell_code::Code;
pub use terms::{Agent, Daemon, Doubt, Known, Manners, Opening, Sign, Tie};

use self::screen::{Screen, Shown};
use crate::{
    env::Environment,
    process::{Process, Table},
};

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
