//! The agents that tell their conversation only when asked, and how to find it once they have gone.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde_json::Value;

use super::{
    backwards::{TAIL, WHOLE, lines_backwards, records_backwards},
    files::{modified, read_json, time_in},
    hooks::Hooks,
    patterns::{matching, with_id},
    spec::Spec,
    terms::{Agent, Doubt, Lifetime, is_conversation_id},
};

/// No agent takes longer from its birth to its first line in a file.
const START: Duration = Duration::from_secs(60);

/// The transcripts that were written since the process began, each with its first record.
fn written_since(spec: &Spec, next: &Agent, began: SystemTime) -> Vec<(PathBuf, Value)> {
    let patterns = spec.globs(&spec.transcript, next);
    let files = patterns.iter().flat_map(|pattern| matching(&with_id(pattern, "*")));
    let head = |file: PathBuf| {
        let line =
            BufReader::new(fs::File::open(&file).ok()?.take(1 << 20)).lines().next()?.ok()?;
        Some((file, serde_json::from_str(&line).unwrap_or_default()))
    };
    files.filter(|file| modified(file) >= Some(began)).filter_map(head).collect()
}

fn id_in(value: &Value) -> Result<String, Doubt> {
    value.as_str().filter(|id| is_conversation_id(id)).map(String::from).ok_or(Doubt::Unsure)
}

/// It logs each message under the id that its process began on, and just then writes it to a transcript.
pub struct Gemini;

impl Hooks for Gemini {
    fn trail(&self, spec: &Spec, next: &Agent, run: &Lifetime) -> Option<Result<String, Doubt>> {
        let project = |file: &Path| Some(file.parent()?.parent()?.to_owned());
        let mut chats = written_since(spec, next, run.began);
        chats.retain(|(file, _)| {
            let root = project(file)
                .and_then(|folder| fs::read_to_string(folder.join(".project_root")).ok());
            root.is_some_and(|root| Path::new(root.trim_end()) == next.cwd)
                && lines_backwards(file, &spec.exchange, WHOLE).next().is_some()
        });
        let log = read_json(&project(&chats.first()?.0)?.join("logs.json")).unwrap_or_default();
        let is_message = |entry: &&Value| {
            time_in(&entry["timestamp"]) >= Some(run.began)
                && entry["message"].as_str().is_some_and(|text| !text.starts_with('/'))
        };
        let messages: Vec<_> = log.as_array().into_iter().flatten().filter(is_message).collect();
        let began_with_it = |head: &&Value| {
            time_in(&head["startTime"])
                .is_some_and(|time| (run.began..run.began + START).contains(&time))
        };
        let has_logged = |id: &&str| messages.iter().any(|entry| entry["sessionId"] == *id);
        let firsts = chats
            .iter()
            .map(|(_, head)| head)
            .filter(began_with_it)
            .filter_map(|head| head["sessionId"].as_str());
        let tag =
            match (run.known.filter(has_logged), &Vec::from_iter(firsts.filter(has_logged))[..]) {
                (Some(tag), _) | (None, &[tag]) => tag,
                _ if chats.iter().all(|(_, head)| head["sessionId"].as_str() == run.known) => {
                    return None;
                }
                _ => return Some(Err(Doubt::Unsure)),
            };
        let sent =
            time_in(&messages.iter().rfind(|entry| entry["sessionId"] == tag)?["timestamp"])?;
        let is_it = |record: Value| {
            time_in(&record["timestamp"])
                .is_some_and(|time| (sent..sent + Duration::from_secs(2)).contains(&time))
        };
        chats.retain(|(file, _)| records_backwards(file, r#""type":"user""#, WHOLE).any(is_it));
        Some(if let [(_, head)] = &chats[..] {
            id_in(&head["sessionId"])
        } else {
            Err(Doubt::Unsure)
        })
    }
}

/// Each line of its log has a tag of the process, and a turn adds the conversation.
pub struct OpenCode;

impl Hooks for OpenCode {
    fn trail(&self, spec: &Spec, next: &Agent, run: &Lifetime) -> Option<Result<String, Doubt>> {
        let log = spec.path("{home}/log/opencode.log", next)?;
        let lines = |mention: &str| {
            lines_backwards(&log, mention, 64 * TAIL)
                .map(|line| String::from_utf8_lossy(&line).into_owned())
        };
        let field = |line: &str, name: &str| {
            Some(line.split(' ').find_map(|word| word.strip_prefix(name))?.to_owned())
        };
        let time = |line: &str| time_in(&field(line, "timestamp=")?.into());
        let folder = next.cwd.to_str()?;
        let starts = lines(r#"message="creating instance""#)
            .take_while(|line| time(line) >= Some(run.began));
        let starts = starts.filter(|line| {
            line.trim_end_matches('"').ends_with(folder) && time(line) < Some(run.began + START)
        });
        let turns = |tag: &String| {
            let own = lines(&format!("run={tag} message=stream "))
                .filter(|line| line.contains(" mode=primary"));
            Vec::from_iter(own.filter_map(|line| field(&line, "session.id=")))
        };
        let mut runs: Vec<_> =
            starts.filter_map(|line| field(&line, "run=")).map(|tag| turns(&tag)).collect();
        runs.retain(|turns| !turns.is_empty());
        runs.dedup();
        let is_known = |turns: &&Vec<String>| turns.iter().any(|id| Some(&**id) == run.known);
        match (runs.iter().find(is_known), &runs[..]) {
            (_, []) => None,
            (Some(own), _) => Some(id_in(&own[0].as_str().into())),
            (None, [own]) if run.was_alone => Some(id_in(&own[0].as_str().into())),
            _ => Some(Err(Doubt::Unsure)),
        }
    }
}

/// Nothing links it to a transcript, so the last one is certain only if it was alone.
pub struct Pi;

impl Hooks for Pi {
    fn trail(&self, spec: &Spec, next: &Agent, run: &Lifetime) -> Option<Result<String, Doubt>> {
        let mut chats = written_since(spec, next, run.began);
        chats.retain(|(_, head)| head["cwd"].as_str().map(Path::new) == Some(next.cwd));
        let last = id_in(&chats.iter().max_by_key(|(file, _)| modified(file))?.1["id"]);
        Some(if run.was_alone || (chats.len() == 1 && last.as_deref().ok() == run.known) {
            last
        } else {
            Err(Doubt::Unsure)
        })
    }
}
