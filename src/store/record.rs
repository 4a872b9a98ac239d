//! What is remembered of a session. The format is described in the reference.
//!
//! A released version must open for ever: add only fields with a default, or migrate.

use std::{collections::BTreeMap, ffi::OsStr, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{ClearedCommand, Rule, Secrets, Text, Trace};
use crate::{
    env::{Environment, Source},
    failure::{Failure, Result},
    harness::{Bookmark, Choices},
    process::Process,
    secrecy::{
        WITHHELD, without_value, {self},
    },
};

pub const VERSION: u32 = 1;

pub type Baseline = BTreeMap<String, String>;
pub type Kept = BTreeMap<String, Keeper>;

/// Where a kept value came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keeper {
    Direnv,
    Mise,
    Dotenv,
    Hand,
    /// It has none, since the source's would take the place of its own login.
    Login,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Started,
    Adopted,
    /// the-loop's registry defines it; this record only adds what a roll learnt.
    Registered,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub version: u32,
    pub name: String,
    pub origin: Origin,
    pub harness: String,
    /// Whether the harness was named, rather than worked out from the command.
    #[serde(default)]
    pub harness_chosen: bool,
    /// The harness of an agent that was seen inside what was taken for a plain command.
    #[serde(default)]
    pub inner_agent: Option<String>,
    pub cwd: Text,
    /// Without the first prompt. `None` where it is unknown or holds a value.
    pub command: Option<ClearedCommand>,
    pub conversation: Option<String>,
    /// `PATH`, the harness's folders and choices such as `AWS_PROFILE`, for starting it where no old process can be read.
    #[serde(default)]
    pub variables: BTreeMap<String, Text>,
    /// The names of the other variables that were set for it by hand, whose values are not stored.
    #[serde(default)]
    pub unstored: Vec<String>,
    /// Where its pane was last seen.
    #[serde(default)]
    pub place: Option<Place>,
    /// `None` follows the default.
    pub source: Option<Source>,
    /// Whether `source` was given for every agent at once, and so stands in for the default.
    #[serde(default)]
    pub source_is_shared: bool,
    /// The names last handed over, by which a deletion from the source is noticed.
    #[serde(default)]
    pub names: Vec<String>,
    /// The config and the the-loop config in force when this was written.
    pub config: Option<PathBuf>,
    pub deployment: Option<PathBuf>,
    /// Its process, and the tmux server under which that ran.
    pub process: Option<Process>,
    pub server: Option<Process>,
    /// Whether `loop` made its pane, and so closes it at `stop`.
    #[serde(default)]
    pub owns_pane: bool,
    #[serde(default)]
    pub stopped: bool,
    /// Whether the agent has been seen to say that it is ready, so that its silence means a dialog.
    #[serde(default)]
    pub announces: bool,
    /// Whether its screen was understood after its last start, so that the next can be awaited by it.
    #[serde(default)]
    pub is_legible: bool,
    /// Processes that detached from earlier runs of it.
    #[serde(default)]
    pub leftovers: Vec<Process>,
    /// The values that were seen in its command line or `PATH`. Once one is retired, nothing else
    /// would show that it is a secret.
    #[serde(default)]
    pub withheld: Vec<Trace>,
    /// What its process read at its start, as fingerprints: of each file's path, and of its content.
    #[serde(default)]
    pub baseline: Baseline,
    /// The names whose value is the project's own, which the source does not replace.
    #[serde(default)]
    pub kept: Kept,
    /// The rule of the-loop that its pane showed, before a restart hid that.
    #[serde(default)]
    pub the_loop_rule: Option<Rule>,
    /// What its screen last showed of the choices that a restart keeps, such as its mode.
    #[serde(default, skip_serializing_if = "Choices::is_empty")]
    pub choices: Choices,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choices_at: Option<Bookmark>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub umask: Option<u32>,
    /// When its process began, in milliseconds since 1970. Its files show which conversation that was on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub born: Option<u64>,
    /// Whether its process is a placeholder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asleep: bool,
    /// What `loop switch` has laid over its source, and the folder variables that it had before that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub switch: Option<Source>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unswitched: BTreeMap<String, Text>,
    /// The agent's own folder, in which its conversation was last written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<Text>,
    pub intent: Option<Intent>,
}

/// A pane's address in the terms that outlive a server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub session: String,
    pub window: u32,
    pub pane: u32,
    /// Empty where tmux chose it.
    pub window_name: String,
}

/// Written before a process is stopped and cleared once another lives, so that any later
/// `restart` can finish what a killed one began.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Intent {
    /// The source of that run, which a flag may have overridden.
    pub source: Option<Source>,
    /// The pane options to put back. `None` was unset.
    pub restore: BTreeMap<String, Option<String>>,
    /// Whether the pane's input was turned off.
    pub muted: bool,
    /// The processes that were being stopped, and the shell that they ran under.
    pub stopping: Vec<Process>,
    pub shell: Option<Process>,
    /// Whether a new conversation was being begun.
    pub fresh: bool,
    /// Whether the agent was stopped in the middle of a turn.
    pub mid_turn: bool,
    /// The roll ran to its end and no process lived. It is tried again only when selected.
    pub failed: bool,
}

impl Intent {
    /// Only what is to be undone.
    pub fn changes_to_pane(&self) -> Self {
        Self { restore: self.restore.clone(), muted: self.muted, ..Self::default() }
    }
}

impl Record {
    pub fn new(name: &str, origin: Origin, harness: &str, cwd: impl AsRef<OsStr>) -> Self {
        Self {
            version: VERSION,
            name: name.to_owned(),
            origin,
            harness: harness.to_owned(),
            harness_chosen: false,
            inner_agent: None,
            cwd: Text::new(cwd),
            command: None,
            conversation: None,
            variables: BTreeMap::new(),
            unstored: Vec::new(),
            place: None,
            source: None,
            source_is_shared: false,
            names: Vec::new(),
            config: None,
            deployment: None,
            process: None,
            server: None,
            owns_pane: false,
            stopped: false,
            announces: false,
            is_legible: false,
            leftovers: Vec::new(),
            withheld: Vec::new(),
            baseline: Baseline::new(),
            kept: Kept::new(),
            the_loop_rule: None,
            choices: Choices::new(),
            choices_at: None,
            umask: None,
            born: None,
            asleep: false,
            switch: None,
            unswitched: BTreeMap::new(),
            home: None,
            intent: None,
        }
    }

    /// The form in which it is written. An earlier release may have stored what is a secret by now.
    pub fn without_secrets(&self) -> Self {
        let (secrets, mut record) = (Secrets::default(), self.clone());
        let is_clear = |source: &Source| !secrets.are_in(scripts(source));
        record.command = record.command.and_then(|own| ClearedCommand::new(&own.line(), &secrets));
        let secret = record.variables.extract_if(.., |_, value| secrets.are_in(value));
        record.unstored.extend(secret.map(|(name, _)| name));
        record.choices.retain(|_, choice| !secrets.are_in(&*choice));
        record.names.retain(|name| !secrets.are_in(name));
        record.place.take_if(|place| secrets.are_in(&place.session));
        if let Some(place) = record.place.as_mut().filter(|it| secrets.are_in(&it.window_name)) {
            place.window_name.clear();
        }
        // With no source at all it would follow the default, and so get another's keys.
        for source in
            record.source.iter_mut().chain(&mut record.switch).filter(|source| !is_clear(source))
        {
            *source = Source::Command { script: WITHHELD.into(), cwd: "/".into() };
        }
        record.intent.iter_mut().for_each(|intent| drop(intent.source.take_if(|it| !is_clear(it))));
        record
    }

    /// The names that were set by hand, and that a process does not have.
    pub fn lacking_in(&self, held: &Environment) -> Vec<String> {
        self.unstored.iter().filter(|name| held.get(name).is_none()).cloned().collect()
    }

    /// The source of a roll that has not ended, which a flag may have given.
    pub fn unfinished_source(&self) -> Option<&Source> {
        self.intent.as_ref()?.source.as_ref()
    }

    /// Whether no source was chosen for it in particular.
    pub fn follows_default(&self) -> bool {
        self.source.is_none() || self.source_is_shared
    }

    /// For an agent that takes the place of `old`, under its name.
    pub fn inheriting(self, old: &Self) -> Self {
        let Self { name, source, source_is_shared, switch, kept, intent, .. } = old.clone();
        let intent = intent.as_ref().map(Intent::changes_to_pane);
        Self { name, source, source_is_shared, switch, kept, intent, ..self }
    }

    pub fn set_running(&mut self, process: Process, server: Option<Process>) {
        let born = || {
            process
                .started_at()
                .duration_since(std::time::UNIX_EPOCH)
                .ok()?
                .as_millis()
                .try_into()
                .ok()
        };
        self.born = self.born.filter(|_| self.process == Some(process)).or_else(born);
        (self.process, self.server, self.stopped, self.asleep) =
            (Some(process), server, false, false);
    }

    /// All that its agent last was is in the record, so no file need be searched for that.
    pub fn set_asleep(&mut self, placeholder: Process, server: Option<Process>) {
        self.set_running(placeholder, server);
        (self.asleep, self.born) = (true, None);
    }

    /// Until it has lived once, `start --all` leaves it alone.
    pub fn unborn(self) -> Self {
        Self { stopped: true, kept: Kept::new(), ..self }
    }
}

fn scripts(source: &Source) -> String {
    let script = |layer: &Source| match layer {
        Source::Command { script, .. } => script.clone(),
        _ => String::new(),
    };
    source.layers().iter().map(script).collect::<Vec<_>>().join("\n")
}

/// Whether `loop` would give a session this name. tmux keeps such names as they are.
pub fn is_session_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(is_name_character)
}

pub fn check_session_name(name: &str) -> Result<()> {
    let cause = || format!("{:.100} cannot be an agent's name", without_value(name));
    (is_session_name(name) && !secrecy::is_in(name)).then_some(()).ok_or_else(|| {
        Failure::refusal(
            cause(),
            "use up to 100 letters, digits, _ and -, and nothing that looks like a key",
        )
    })
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
