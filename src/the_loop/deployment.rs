//! the-loop's `cli-config.yaml`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Passthrough, rule::configured_rule};
use crate::{
    env::Source,
    failure::{Failure, Result},
    store::{Rule, Seconds, read_text, resolve},
};

#[derive(Debug)]
pub struct Deployment {
    /// The config as it was found, and its real path. Its relative paths start at the first.
    pub given_path: PathBuf,
    pub path: PathBuf,
    pub source: Option<Source>,
    /// What applies under [`Rule::Passthrough`].
    pub passthrough: Passthrough,
    /// The rule that this config settles.
    pub rule: Option<Rule>,
    pub has_version: bool,
    pub registry: PathBuf,
    pub standing: PathBuf,
    pub probe: Option<Seconds>,
    pub grace: Option<Seconds>,
    pub instance: Option<String>,
    pub event_log: Option<PathBuf>,
}

impl Deployment {
    pub fn load(path: &Path, cwd: &Path, home: &Path) -> Result<Self> {
        let invalid = |cause: String| {
            Failure::refusal(
                format!("the-loop's config {}: {cause}", path.display()),
                "fix that file; loop's own config must end in .toml",
            )
        };
        let text = read_text(path).map_err(|error| invalid(error.to_string()))?;
        let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins, with_snippet: false };
        // The parser's own message can quote the file.
        let config: Value =
            serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
                invalid(error.location().map_or("it is not valid YAML".into(), |at| {
                    format!("line {} is not valid YAML", at.line())
                }))
            })?;
        if !config.is_object() && !config.is_null() {
            return Err(invalid("it is not a YAML mapping".into()));
        }
        let text_at = |pointer| {
            config.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty())
        };
        let seconds_at = |pointer| {
            let value = config.pointer(pointer)?;
            Seconds::try_from(value.as_f64().or_else(|| value.as_str()?.parse().ok())?.max(0.0))
                .ok()
        };
        let real = path.canonicalize().map_err(|error| invalid(error.to_string()))?;
        let folder = path.parent().unwrap_or(home);
        let project = folder.parent().filter(|_| folder.ends_with(".the-loop")).unwrap_or(folder);
        let root = resolve(text_at("/state/root").unwrap_or(".the-loop"), project, home);
        let path_at = |pointer, default| {
            text_at(pointer).map_or_else(|| root.join(default), |path| resolve(path, cwd, home))
        };
        Ok(Self {
            source: text_at("/env/file")
                .map(|file| Source::Files(vec![resolve(file, folder, home)])),
            passthrough: Passthrough::of(&config),
            rule: configured_rule(&config),
            has_version: !config["version"].is_null(),
            registry: path_at("/routing/registryDir", "local"),
            standing: root.join("local/standing"),
            probe: seconds_at("/routing/tmux/resumeProbeSeconds"),
            grace: seconds_at("/routing/tmux/harnessKillGraceSeconds"),
            instance: text_at("/instance/name").map(String::from),
            event_log: (config["eventLog"]["enabled"] != false)
                .then(|| path_at("/eventLog/path", "logs/events.jsonl")),
            given_path: path.to_owned(),
            path: real,
        })
    }
}
