//! A conversation's transcript, and what it shows was chosen inside the conversation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::settings::config_folder;
use crate::{
    env::Environment,
    harness::{is_conversation_id, records_backwards},
};

pub fn transcript(id: &str, cwd: &Path, env: &Environment) -> Option<PathBuf> {
    let projects = config_folder(env, cwd).join("projects");
    let within =
        |project: PathBuf| Some(project.join(format!("{id}.jsonl"))).filter(|file| file.exists());
    // It is nearly always here, which saves listing every project.
    let usual = cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    within(projects.join(usual))
        .or_else(|| fs::read_dir(&projects).ok()?.flatten().find_map(|entry| within(entry.path())))
}

pub fn last_mode(transcript: &Path) -> Option<String> {
    let record = records_backwards(transcript, "permission-mode")
        .find(|record| record["type"] == "permission-mode")?;
    record["permissionMode"].as_str().filter(|mode| is_conversation_id(mode)).map(String::from)
}

/// The model to name on a resume, if one was chosen inside the conversation. `is_named` says that a
/// flag or a variable names one, which would beat an earlier choice too.
pub fn chosen_model(transcript: &Path, is_named: bool) -> Option<String> {
    let mut answered = None;
    for record in records_backwards(transcript, "model") {
        let text = record["message"]["content"]
            .as_str()
            .or(record["content"].as_str())
            .unwrap_or_default();
        if let Some(choice) = text.strip_prefix("<local-command-stdout>Set model to ") {
            // With no answer since, only its family's name is known, which is an alias too.
            let family = choice.replace("\x1b[1m", "").to_lowercase();
            let family = ["default", "opus", "sonnet", "haiku", "fable"]
                .into_iter()
                .find(|name| family.trim_start_matches('`').starts_with(name));
            return answered.or(family.map(String::from));
        } else if let Some(model) =
            record["message"]["model"].as_str().filter(|model| !model.starts_with(['<', '-']))
        {
            answered = is_named.then(|| answered.or(Some(model.to_owned())))?;
        }
    }
    None
}
