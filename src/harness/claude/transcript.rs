//! A conversation's transcript, and what it shows was chosen inside the conversation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::settings::config_folder;
use crate::{
    env::Environment,
    harness::{
        Lifetime,
        backwards::{TAIL, WHOLE, records_backwards},
        files::{modified, time_in},
        is_conversation_id,
    },
};

const CHOICE: &str = "<local-command-stdout>Set model to ";

pub fn transcript(id: &str, cwd: &Path, env: &Environment) -> Option<PathBuf> {
    let projects = config_folder(env, cwd).join("projects");
    let within =
        |project: PathBuf| Some(project.join(format!("{id}.jsonl"))).filter(|file| file.exists());
    // It is nearly always here, which saves listing every project.
    within(usual_folder(cwd, env))
        .or_else(|| fs::read_dir(&projects).ok()?.flatten().find_map(|entry| within(entry.path())))
}

/// Each message bears the mode that it was sent in, and an agent that exits writes its mode last. A
/// resume finds an old one by itself, unless it `is_overruled` by a flag or a setting. Only then is
/// the whole file searched.
pub fn last_mode(transcript: &Path, is_overruled: bool) -> Option<String> {
    records_backwards(transcript, "permissionMode", if is_overruled { WHOLE } else { TAIL })
        .filter(|record| record["isSidechain"] != true)
        .find_map(|record| record["permissionMode"].as_str().map(String::from))
        .filter(|mode| is_conversation_id(mode))
}

/// The model to name on a resume, if one was chosen inside the conversation. `named` is the one that
/// a flag or a variable names, which would beat that choice.
pub fn chosen_model(transcript: &Path, named: Option<&str>) -> Option<String> {
    let choice = |record: &Value| {
        let text = record["message"]["content"].as_str().or(record["content"].as_str())?;
        Some(text.strip_prefix(CHOICE)?.replace("\x1b[1m", "").to_lowercase())
    };
    let answer = |record: &Value| {
        record["message"]["model"]
            .as_str()
            .filter(|model| !model.starts_with(['<', '-']))
            .map(String::from)
    };
    let mut records = records_backwards(transcript, "model", TAIL);
    let last = records.find(|record| choice(record).is_some() || answer(record).is_some())?;
    // An answer does not show an alias that stands for two models.
    if records_backwards(transcript, CHOICE, TAIL)
        .find_map(|it| choice(&it))
        .is_some_and(|it| it.contains("in plan mode"))
    {
        return Some("opusplan".into());
    } else if let Some(choice) = choice(&last) {
        // With no answer since, only its family's name is known, which is an alias too.
        let is_chosen = |name: &&str| choice.trim_start_matches('`').starts_with(name);
        let family = ["default", "opus", "sonnet", "haiku", "fable"].into_iter().find(is_chosen)?;
        return Some(format!(
            "{family}{}",
            if family != "default" && choice.contains("1m context") { "[1m]" } else { "" }
        ));
    }
    let (named, answered) = (named?, answer(&last)?);
    // Only an answer from another model than the named one is worth a search of the whole file.
    let stands_for: &[&str] = match named.trim_end_matches("[1m]") {
        "opusplan" => &["opus", "sonnet"],
        "default" | "best" => &[""],
        named => &[named],
    };
    let is_same = stands_for.iter().any(|name| answered.contains(name));
    let mut choices = records_backwards(transcript, CHOICE, if is_same { TAIL } else { WHOLE });
    choices.any(|record| choice(&record).is_some()).then_some(answered)
}

/// The folder that its commands run in.
pub fn shell_folder(transcript: &Path) -> Option<PathBuf> {
    records_backwards(transcript, r#""cwd""#, TAIL)
        .find_map(|record| record["cwd"].as_str().map(PathBuf::from))
}

/// Each answer bears the id that its process began on, through `/clear` and `/resume`.
pub fn last_written_by(run: &Lifetime, cwd: &Path, env: &Environment) -> Option<String> {
    let known = run.known?;
    let answers = |file: &Path| {
        let stamped = records_backwards(file, r#""session_id""#, TAIL)
            .filter_map(|it| Some((time_in(&it["timestamp"])?, it)));
        stamped.take_while(|(time, _)| *time >= run.began)
    };
    let own = transcript(known, cwd, env);
    let last = own.as_deref().and_then(|file| answers(file).next());
    let tag = last.map_or(known.into(), |(_, answer)| answer["session_id"].clone());
    let folder =
        own.as_deref().and_then(Path::parent).map_or_else(|| usual_folder(cwd, env), PathBuf::from);
    let written = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| modified(file) >= Some(run.began));
    let lasts =
        written.filter_map(|file| answers(&file).find(|(_, answer)| answer["session_id"] == tag));
    lasts.max_by_key(|(time, _)| *time)?.1["sessionId"]
        .as_str()
        .filter(|id| is_conversation_id(id))
        .map(String::from)
}

fn usual_folder(cwd: &Path, env: &Environment) -> PathBuf {
    let name = cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    config_folder(env, cwd).join("projects").join(name)
}
