//! The command of a session's next process.

use std::{ffi::OsString, io, path::PathBuf, rc::Rc};

use crate::{
    argv::{Arguments, CommandLine},
    env::Environment,
    harness::{Agent, Choices, Daemon, Harness, Opening, Removal},
    model::Note,
    process::Table,
};

pub struct Launch {
    pub cwd: PathBuf,
    /// What it runs, before any conversation is chosen.
    pub line: CommandLine,
    /// Its environment, as far as that is known beforehand.
    pub env: Environment,
    /// `None` runs `line` as it is.
    pub resume: Option<Resume>,
    /// Its conversation must be copied to where it will look.
    pub removal: Option<Removal>,
}

/// How an agent's arguments are made.
pub struct Resume {
    pub harness: Rc<Harness>,
    pub opening: Opening,
    pub choices: Choices,
    pub prompt: Option<&'static str>,
    /// Whether it must make its requests itself, since a daemon would send another key.
    pub is_apart: bool,
}

impl Launch {
    /// The flags that an agent gets again.
    fn kept(&self, Resume { harness, opening, choices, is_apart, .. }: &Resume) -> Arguments {
        let (mut kept, table) = (harness.flags.kept(&self.line.args), Table::default());
        let resumed = opening.id().filter(|_| matches!(opening, Opening::Resume(_)));
        harness.carry_over(&mut kept, resumed, choices, &Agent::next(&self.cwd, &self.env, &table));
        if let Some(flag) = harness
            .daemon
            .without
            .first()
            .filter(|_| *is_apart && kept.find(&harness.daemon.without).is_none())
        {
            kept.carry_over(flag, None);
        }
        kept
    }

    /// The daemon that would serve it.
    pub fn daemon(&self) -> Option<Daemon> {
        let (resume, table) = (self.resume.as_ref()?, Table::default());
        resume.harness.daemon_of(&Agent {
            arguments: &self.kept(resume),
            ..Agent::next(&self.cwd, &self.env, &table)
        })
    }

    /// Whether a daemon still keeps its conversation from it.
    pub fn is_locked_out(&self) -> bool {
        let Some(Resume { harness, opening: Opening::Resume(id), is_apart: true, .. }) =
            &self.resume
        else {
            return false;
        };
        harness.is_locked_by_daemon(id, &Agent::next(&self.cwd, &self.env, &Table::default()))
    }

    /// The whole command. It is made anew each time, since an agent that exits may write down what
    /// it needs.
    pub fn argv(&self) -> Vec<OsString> {
        let Some(resume) = &self.resume else {
            return self.line.argv();
        };
        let arguments =
            resume.harness.arguments(&self.kept(resume), &resume.opening, resume.prompt);
        self.line.head.iter().map(OsString::from).chain(arguments).collect()
    }

    /// Writes what [`Self::argv`] has named, and so comes after that.
    pub fn prepare(&self) -> io::Result<()> {
        let Some(Resume { harness, .. }) = &self.resume else { return Ok(()) };
        harness.hooks.prepare(
            &harness.flags.kept(&self.line.args),
            &Agent::next(&self.cwd, &self.env, &Table::default()),
        )
    }

    /// Whether the command tells the agent to carry on.
    pub fn prompts(&self) -> bool {
        let prompt = self.resume.as_ref().and_then(|resume| resume.prompt);
        prompt.is_some_and(|prompt| {
            self.argv().iter().any(|word| word.to_string_lossy().contains(prompt))
        })
    }

    /// A warning, if a flag may give the agent more rights than it last had.
    pub fn typed_right(&self) -> Option<Note> {
        let resume = self.resume.as_ref()?;
        Some(Note::TypedRight(resume.harness.flags.typed_right(&self.kept(resume))?.to_owned()))
    }
}
