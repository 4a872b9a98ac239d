//! The table that describes a harness.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::patterns::{ID, SHORT_ID};
use crate::harness::{Question, screen::Layout};

/// The keys are described in the reference.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    pub(super) programs: Vec<String>,
    pub(super) start: Vec<String>,
    pub(super) resume: Vec<String>,
    pub(super) prompt: Vec<String>,
    pub(super) transcript: Vec<String>,
    pub(super) first_line: String,
    pub(super) switches: Vec<String>,
    pub(super) value_flags: Vec<String>,
    pub(super) list_flags: Vec<String>,
    pub(super) drop: Vec<String>,
    pub(super) rights: Vec<String>,
    pub(super) batch: Vec<String>,
    pub(super) busy_title: Vec<String>,
    pub(super) asking_title: Vec<String>,
    pub(super) busy_in_line_mode: bool,
    pub(super) exchange: String,
    pub(super) loaded: String,
    pub(super) id_file: Vec<String>,
    pub(super) id_label: String,
    pub(super) ask: Option<Question>,
    pub(super) screen: Layout,
    pub(super) keeps_operands: bool,
    pub(super) hides_flags: bool,
    pub(super) one_per_folder: bool,
    pub(super) paste_prompt: bool,
    pub(super) submit_pause: bool,
    pub(super) env_files: Vec<String>,
    pub(super) key_files: Vec<String>,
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
}

pub fn shipped() -> BTreeMap<String, Spec> {
    toml::from_str(include_str!("shipped.toml")).expect("the shipped harnesses are valid")
}
