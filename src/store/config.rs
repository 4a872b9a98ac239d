//! `config.toml`. Its keys are described in the reference.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    Rule, read_text, resolve,
    tuning::{Seconds, Tuning},
};
use crate::{
    env::Source,
    failure::{Failure, Result},
    harness::{Spec, is_built_in},
};

#[derive(Debug, Default)]
pub struct Config {
    pub path: Option<PathBuf>,
    pub source: Option<Source>,
    /// Each project's real folder, and its source.
    pub projects: BTreeMap<PathBuf, Source>,
    pub the_loop_rule: Option<Rule>,
    pub remember: Vec<String>,
    pub adopt: bool,
    pub watch_files: Vec<PathBuf>,
    pub on_event: Option<String>,
    pub restart: Tuning,
    pub watch: WatchConfig,
    pub harnesses: BTreeMap<String, Spec>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile {
    env_file: Option<Paths>,
    env_command: Option<String>,
    project: Vec<Project>,
    remember: Vec<String>,
    the_loop_rule: Option<Rule>,
    adopt: bool,
    watch_files: Vec<PathBuf>,
    on_event: Option<String>,
    restart: Tuning,
    watch: WatchConfig,
    harness: BTreeMap<String, Spec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    path: PathBuf,
    env_file: Option<Paths>,
    env_command: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
enum Paths {
    One(PathBuf),
    Several(Vec<PathBuf>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchConfig {
    pub settle: Option<Seconds>,
    pub interval: Option<Seconds>,
}

impl Config {
    /// The source of the innermost project that holds this folder.
    pub fn project_of(&self, folder: &Path) -> Option<&Source> {
        let real = (!self.projects.is_empty())
            .then(|| folder.canonicalize().unwrap_or_else(|_| folder.into()))?;
        real.ancestors().find_map(|folder| self.projects.get(folder))
    }
    pub fn load(path: &Path, home: &Path) -> Result<Self> {
        let invalid = |cause: String| {
            Failure::refusal(
                format!("{}: {cause}", path.display()),
                "fix that file, or name another with --config",
            )
        };
        // A command of several lines would keep each CR, and `sh` takes that for part of a word.
        let text =
            read_text(path).map_err(|error| invalid(error.to_string()))?.replace("\r\n", "\n");
        let file: ConfigFile = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            invalid(format!(
                "line {}: {}",
                before.matches('\n').count() + 1,
                without_strings(error.message()).replace("expected f64", Seconds::EXPECTED)
            ))
        })?;
        for (name, spec) in &file.harness {
            let built_in = is_built_in(name).then_some("is built in, and cannot be redefined");
            if let Some(flaw) = built_in.or(spec.flaw()) {
                return Err(invalid(format!("[harness.{name}] {flaw}")));
            }
        }
        let folder = path.parent().unwrap_or(home);
        let source = |files, script| {
            source_of(files, script, folder, home).map_err(|cause| invalid(cause.into()))
        };
        let mut projects = BTreeMap::new();
        for Project { path, env_file, env_command } in file.project {
            let invalid =
                |cause| invalid(format!("the [[project]] for {} {cause}", path.display()));
            let own = source(env_file, env_command)?
                .ok_or_else(|| invalid("needs `env_file` or `env_command`"))?;
            let whole = resolve(&path, folder, home);
            if path.as_os_str().is_empty() {
                return Err(invalid("an empty `path` names no folder"));
            } else if projects.insert(whole.canonicalize().unwrap_or(whole), own).is_some() {
                return Err(invalid("is there twice"));
            }
        }
        let source = source(file.env_file, file.env_command)?;
        Ok(Self {
            projects,
            the_loop_rule: file.the_loop_rule,
            path: Some(path.to_owned()),
            source,
            remember: file.remember,
            adopt: file.adopt,
            watch_files: file.watch_files.iter().map(|path| resolve(path, folder, home)).collect(),
            on_event: file.on_event,
            restart: file.restart,
            watch: file.watch,
            harnesses: file.harness,
        })
    }
}

fn source_of(
    files: Option<Paths>,
    script: Option<String>,
    folder: &Path,
    home: &Path,
) -> Result<Option<Source>, &'static str> {
    let files = match files {
        Some(Paths::One(path)) => vec![path],
        Some(Paths::Several(paths)) => paths,
        None => Vec::new(),
    };
    let named = files.iter().filter(|path| !path.as_os_str().is_empty());
    let files: Vec<_> = named.map(|path| resolve(path, folder, home)).collect();
    match (files.is_empty(), script) {
        (false, Some(_)) => Err("`env_file` and `env_command` are both set, and only one can be"),
        (false, None) => Ok(Some(Source::Files(files))),
        (true, script) => {
            Ok(script.map(|script| Source::Command { script, cwd: folder.to_owned() }))
        }
    }
}

/// serde quotes a string that it did not expect, and that string may be a secret.
fn without_strings(message: &str) -> String {
    match (message.split_once("string \""), message.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string{after}"),
        _ => message.to_owned(),
    }
}
