//! the-loop's session records, in both their shapes, and its standing sessions.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::Deployment;
use crate::{
    harness::is_conversation_id,
    store::{is_name_character, read_text},
};

/// A session that is not closed.
#[derive(Debug, Clone)]
pub struct Registration {
    pub name: String,
    pub harness: String,
    pub conversation: Option<String>,
    pub cwd: PathBuf,
    pub tmux_target: String,
    pub args: Option<Vec<String>>,
    /// Whether the-loop expects it to be running.
    pub is_active: bool,
    /// Why the-loop itself would not act on it.
    pub flaw: Option<&'static str>,
}

/// A ref as the-loop writes it, which leaves out `github.com`.
pub fn normalise_ref(text: &str) -> String {
    text.trim().replacen(":github.com/", ":", 1)
}

fn is_record_name(name: &str) -> bool {
    let Some((slug, number)) = name.strip_suffix(".json").and_then(|stem| stem.rsplit_once('-'))
    else {
        return false;
    };
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    is_number && !slug.is_empty() && slug.chars().all(|c| is_name_character(c) || c == '.')
}

fn reference(item: &Value) -> Option<String> {
    item.as_str().or(item["ref"].as_str()).map(normalise_ref)
}

impl Registration {
    /// The ref of its work item or pull request. A standing session has none.
    pub fn work_item(&self) -> Option<&str> {
        (!self.name.starts_with("standing:")).then_some(&self.name)
    }

    fn of(name: String, fields: &Value) -> Option<Self> {
        let text = |key: &str| fields[key].as_str().unwrap_or_default();
        let (target, id) = (text("tmuxTarget").replace(['.', ':'], "_"), text("harnessSessionId"));
        let is_valid_target = target
            .strip_prefix("loop-")
            .is_some_and(|rest| !rest.is_empty() && rest.chars().all(is_name_character));
        let flaw = if !target.is_empty() && !is_valid_target {
            Some("its tmuxTarget is not a name that the-loop gives")
        } else if !id.is_empty() && !is_conversation_id(id) {
            Some("its harnessSessionId is not a valid id")
        } else {
            None
        };
        let args = fields["harnessArgs"]
            .as_array()
            .map(|args| args.iter().filter_map(|arg| Some(arg.as_str()?.to_owned())).collect());
        (text("status") != "closed").then(|| Self {
            name,
            harness: fields["harness"].as_str().unwrap_or(crate::harness::DEFAULT).to_owned(),
            conversation: is_conversation_id(id).then(|| id.to_owned()),
            cwd: text("cwd").into(),
            is_active: !target.is_empty() && matches!(text("status"), "active" | "running"),
            tmux_target: target,
            args,
            flaw,
        })
    }

    fn of_work_item(record: &Value) -> Option<Vec<Self>> {
        let item = reference(&record["workItem"])?;
        let mut sessions: Vec<_> = match record["sessions"].as_object() {
            Some(sessions) => {
                sessions.iter().map(|(name, fields)| (normalise_ref(name), fields)).collect()
            }
            None => {
                let all = [record]
                    .into_iter()
                    .chain(record["pullRequests"].as_array().into_iter().flatten());
                all.filter_map(|fields| Some((reference(&fields["workItem"])?, fields))).collect()
            }
        };
        sessions.sort_by_key(|(name, _)| *name != item);
        let mut targets = HashSet::new();
        let sessions = sessions.into_iter().filter_map(|(name, fields)| Self::of(name, fields));
        // A pull request with no tmux session of its own is served by its work item's.
        let has_own = |session: &Self| {
            (session.name == item || !session.tmux_target.is_empty())
                && targets.insert(session.tmux_target.clone())
        };
        Some(sessions.filter(has_own).collect())
    }

    fn of_standing(record: &Value) -> Option<Vec<Self>> {
        Some(
            Self::of(format!("standing:{}", record["name"].as_str()?), record)
                .into_iter()
                .collect(),
        )
    }
}

impl Deployment {
    /// Every session that is not closed, and a warning for each file that cannot be read.
    pub fn registrations(&self) -> (Vec<Registration>, Vec<String>) {
        let (mut found, mut warnings) = (Vec::new(), Vec::new());
        let mut read = |folder: &Path,
                        is_record: fn(&str) -> bool,
                        parse: fn(&Value) -> Option<Vec<Registration>>| {
            let mut paths: Vec<_> = match fs::read_dir(folder) {
                Ok(entries) => entries
                    .flatten()
                    .filter(|entry| entry.file_name().to_str().is_some_and(is_record))
                    .map(|entry| entry.path())
                    .collect(),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return,
                Err(error) => {
                    return warnings.push(format!(
                        "cannot read {}: {error}; check its permissions",
                        folder.display()
                    ));
                }
            };
            // By repository, then by number.
            paths.sort_by_cached_key(|path| {
                let name = path.to_string_lossy();
                (name.rsplit_once('-').map(|(slug, _)| slug.to_owned()), name.len(), path.clone())
            });
            for path in paths {
                match read_text(&path).ok().and_then(|text| parse(&serde_json::from_str(&text).ok()?)) {
                    Some(sessions) => found.extend(sessions),
                    None => warnings.push(format!("the-loop's record {} cannot be read, so it is left out; repair or remove it", path.display())),
                }
            }
        };
        read(&self.registry, is_record_name, Registration::of_work_item);
        read(&self.standing, |name| name.ends_with(".json"), Registration::of_standing);
        let mut names = HashSet::new();
        found.retain(|session| names.insert(session.name.clone()));
        (found, warnings)
    }
}
