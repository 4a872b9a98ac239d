//! The table that describes a kind of agent.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Question, keep::Keep, screen::Layout, trial::Trial};
use crate::argv::Flags;

pub const ID: &str = "{id}";
pub const SHORT_ID: &str = "{id8}";

/// The keys are described in the reference.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    #[serde(skip)]
    pub name: String,
    /// File names, or pieces of a path, by which its program is known. The first is its command.
    pub programs: Vec<String>,
    pub(super) home: String,
    pub remember: Vec<String>,

    pub(super) start: Vec<String>,
    pub(super) resume: Vec<String>,
    pub(super) resume_aliases: Vec<String>,
    pub(super) voids_id: Vec<String>,
    pub(super) fork: Vec<String>,
    pub(super) prompt: Vec<String>,
    pub(super) moves: Vec<String>,
    pub(super) keep: Vec<Keep>,

    /// The lists below, and the flags of the templates above.
    #[serde(skip)]
    pub flags: Flags,
    switches: Vec<String>,
    value_flags: Vec<String>,
    optional_flags: Vec<String>,
    list_flags: Vec<String>,
    drop: Vec<String>,
    rights: Vec<String>,
    batch: Vec<String>,
    pub(super) file_flags: Vec<String>,
    keeps_operands: bool,
    pub hides_flags: bool,

    pub(super) transcript: Vec<String>,
    pub(super) first_line: String,
    pub(super) exchange: String,
    pub(super) loaded: String,
    pub(super) id_file: Vec<String>,
    pub(super) id_label: String,
    pub(super) witness: Vec<String>,
    pub(super) one_per_folder: bool,
    pub ask: Option<Question>,

    pub screen: Layout,
    pub(super) busy_title: Vec<String>,
    pub(super) asking_title: Vec<String>,
    pub(super) busy_in_line_mode: bool,
    pub(super) draft_files: Vec<String>,
    pub tells_of_tasks: bool,
    pub paste_prompt: bool,
    pub submit_pause: bool,
    pub starts_fast: bool,
    pub cost_of_kill: Option<String>,

    pub(super) settings: Vec<SettingsFile>,
    pub(super) env_files: Vec<String>,
    pub(super) key_files: Vec<String>,
    pub(super) histories: Vec<String>,
    pub(super) updates: Vec<String>,
    pub daemon: DaemonSpec,

    pub keys: Vec<String>,
    pub addresses: Vec<String>,
    pub(super) login: Login,
    pub trial: Option<Trial>,
    pub(super) limit: Limit,
    pub(super) luggage: Luggage,
}

/// An account of the agent's own, and the variables that would take its place.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Login {
    pub files: Vec<String>,
    pub variables: Vec<String>,
    pub beaten_by: Vec<String>,
}

/// Each key is a JSON pointer into a record of a transcript, and each value the texts that may stand
/// there, separated by `|`.
#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Marks(pub BTreeMap<String, String>);

impl Marks {
    pub fn is_in(&self, record: &Value) -> bool {
        self.0.iter().any(|(pointer, texts)| {
            record
                .pointer(pointer)
                .and_then(Value::as_str)
                .is_some_and(|text| texts.split('|').any(|it| it == text))
        })
    }
}

/// How its transcript shows a usage limit.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Limit {
    /// The kind of record that ends a turn.
    pub turn: Marks,
    /// Any of these in that record shows a limit.
    pub signs: Marks,
    /// Where it says when the limit passes.
    pub until: String,
    /// What the screen shows while the agent waits to go on by itself.
    pub waits: Option<String>,
}

/// What goes along when a conversation moves to another folder.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Luggage {
    /// What marks a record of the transcript as a message. The others are added at every exit.
    pub messages: Marks,
    /// More files and folders of one conversation, under the agent's folder.
    pub with: Vec<String>,
    /// A file there with a line for each conversation.
    pub index: Option<String>,
}

/// A file that is read only at the start, and the keys of it that count.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SettingsFile {
    pub file: String,
    pub keys: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DaemonSpec {
    /// Flags under which the agent makes its requests itself.
    pub without: Vec<String>,
    /// What follows the program's name in the command that restarts the daemon.
    pub restart: Vec<String>,
    /// How an operator moves the daemon to a newer version.
    pub update: String,
    /// A file that it holds open for as long as it keeps a conversation to itself.
    pub lock: String,
}

/// The flags of a template, each with whether it takes a value.
fn template_flags(template: &[String]) -> impl Iterator<Item = (String, bool)> {
    template.iter().enumerate().filter(|(_, word)| word.starts_with('-')).map(|(at, word)| {
        match word.split_once('=') {
            Some((name, _)) => (name.to_owned(), true),
            None => (word.clone(), template.get(at + 1).is_some_and(|next| !next.starts_with('-'))),
        }
    })
}

impl Spec {
    /// What makes this table unusable, if anything does.
    pub fn flaw(&self) -> Option<&'static str> {
        let names_id = |pattern: &String| pattern.contains(ID) || pattern.contains(SHORT_ID);
        if self.resume.is_empty() {
            Some("needs `resume`, the arguments that continue a conversation")
        } else if self.programs.iter().any(String::is_empty) {
            Some("has an empty name in `programs`")
        } else if self.id_file.is_empty() != self.id_label.is_empty() {
            Some("needs `id_file` and `id_label` together")
        } else if !self.transcript.iter().all(names_id) {
            Some("has a `transcript` pattern with no {id} or {id8} in it")
        } else {
            None
        }
    }

    /// Fills in what follows from the name and from the other keys.
    pub(super) fn completed(mut self, name: &str) -> Self {
        use std::mem::take;
        self.programs.extend(self.programs.is_empty().then(|| name.to_owned()));
        let mut flags = Flags {
            switches: take(&mut self.switches),
            values: take(&mut self.value_flags),
            optional: take(&mut self.optional_flags),
            lists: take(&mut self.list_flags),
            dropped: take(&mut self.drop),
            rights: take(&mut self.rights),
            batch: take(&mut self.batch),
            keeps_operands: self.keeps_operands,
        };
        let templates = [&self.start, &self.resume, &self.prompt];
        for (flag, takes_value) in templates.into_iter().flat_map(|words| template_flags(words)) {
            if takes_value { &mut flags.optional } else { &mut flags.switches }.push(flag.clone());
            flags.dropped.push(flag);
        }
        Self { name: name.to_owned(), flags, ..self }
    }

    /// Whether a new conversation can be given its id in advance.
    pub fn assigns_ids(&self) -> bool {
        self.start.iter().any(|word| word.contains(ID))
    }

    /// False for a program that finds its history by itself.
    pub fn needs_ids(&self) -> bool {
        self.resume.iter().any(|word| word.contains(ID))
    }

    /// Whether a new process can be checked against the conversation that it was to resume.
    pub fn names_conversation(&self) -> bool {
        self.assigns_ids() || !self.id_file.is_empty()
    }

    /// Variables that say where its conversations are kept.
    pub fn folder_variables(&self) -> impl Iterator<Item = &str> {
        let patterns = self.transcript.iter().chain([&self.home]);
        let pieces = patterns.flat_map(|pattern| pattern.split("${").skip(1));
        pieces.filter_map(|piece| piece.split([':', '}']).next())
    }
}
