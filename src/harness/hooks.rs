//! What a table cannot say of an agent. With no hook, the table decides.

use std::{collections::HashSet, io, path::PathBuf};

use super::{
    Agent, Daemon, Doubt, Known, Override, ReadOnce, Sign, Spec, Tie,
    screen::{Screen, Shown},
    terms::{Lifetime, PidFile},
};
use crate::argv::Arguments;

pub trait Hooks {
    fn pid_file(&self, spec: &Spec, agent: &Agent) -> Option<PidFile> {
        spec.read_pid_file(agent)
    }

    /// The conversation that it is on now. Those that others have `recorded` are never guessed.
    fn conversation(
        &self,
        spec: &Spec,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        spec.find_conversation(agent, known, recorded)
    }

    fn transcript(&self, spec: &Spec, id: &str, agent: &Agent) -> Option<PathBuf> {
        spec.transcripts(id, agent).pop()
    }

    /// Whether the `next` process would find the conversation of the `old`.
    fn check_resumable(
        &self,
        spec: &Spec,
        id: &str,
        next: &Agent,
        _old: Option<&Agent>,
    ) -> Result<(), Doubt> {
        spec.check_transcript(id, next)
    }

    /// Brings the flags of a resume in line with what was chosen inside the conversation.
    fn carry_over(&self, _spec: &Spec, _kept: &mut Arguments, _id: Option<&str>, _next: &Agent) {}

    /// Writes a file that [`Self::carry_over`] has named.
    fn prepare(&self, _typed: &Arguments, _next: &Agent) -> io::Result<()> {
        Ok(())
    }

    /// Whether it has a prompt scheduled, which a restart keeps and a sleep would miss.
    fn has_schedule(&self, _id: &str, _agent: &Agent) -> bool {
        false
    }

    /// What a resume of conversation `id` does not bring back, in words.
    fn losses(&self, _id: &str, _agent: &Agent) -> Vec<String> {
        Vec::new()
    }

    /// The conversation of a process's last message, from files that outlive it. `None` where they
    /// show none.
    fn trail(&self, _spec: &Spec, _next: &Agent, _run: &Lifetime) -> Option<Result<String, Doubt>> {
        None
    }

    /// `conversation` finds the one that it is on, which may take a while.
    fn sign(&self, _agent: &Agent, _conversation: &dyn Fn() -> Option<String>) -> Sign {
        Sign::Unknown
    }

    fn read_screen(&self, spec: &Spec, screen: &Screen) -> Shown {
        spec.screen.read(screen)
    }

    /// The part of its screen that shows its choices.
    fn around_prompt(&self, spec: &Spec, screen: &Screen) -> Option<String> {
        spec.screen.around_prompt(screen)
    }

    /// At its question about a new key, and at no other, whether yes is the selected answer.
    fn key_question(&self, _screen: &Screen) -> Option<bool> {
        None
    }

    /// What ties it to other processes, so that a restart of its pane would lose something.
    /// `is_open` says whether a pane of that id still exists.
    fn tie(&self, _agent: &Agent, _is_open: &dyn Fn(&str) -> bool) -> Option<Tie> {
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
    fn overrides(&self, spec: &Spec, agent: &Agent) -> Vec<Override> {
        spec.overrides_in_files(agent)
    }

    /// The variable whose key it would not use, since somebody said no to that, and the file that
    /// remembers the answer.
    fn refused_key(&self, _agent: &Agent) -> Option<(&'static str, PathBuf)> {
        None
    }

    /// One more file that it reads only at its start.
    fn read_once(&self, _agent: &Agent) -> Option<ReadOnce> {
        None
    }
}

impl Hooks for () {}
