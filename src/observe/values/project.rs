//! What direnv or mise set in an agent's environment, and what they would set now.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use serde_json::Value;
use tokio::{process::Command, time::Instant};

use crate::{
    env::{Environment, MAX_SOURCE, Secret},
    harness::{Stamp, stamp},
    observe::find::command::find_program,
    process::run_quietly,
    store::Keeper,
};

pub const DIFF: &str = "DIRENV_DIFF";
const STATE: [&str; 4] = [DIFF, "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES"];
const PATIENCE: Duration = Duration::from_secs(30);
/// An `.envrc` may ask a password manager, whose answer changes with no file changing.
const ANSWER_LIFE: Duration = Duration::from_secs(300);
/// Stands for a value that the agent lacks, to see whether the `.envrc` unsets it.
const DECOY: &str = "set-by-loop";

/// direnv keeps its state in variables, as JSON that is compressed and then spelled in base64.
fn decode(env: &Environment, name: &str) -> Option<Value> {
    let packed = BASE64_URL_SAFE.decode(env.get(name)?.expose().as_encoded_bytes()).ok()?;
    serde_json::from_slice(
        &miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, MAX_SOURCE).ok()?,
    )
    .ok()
}

fn variables(object: &Value) -> Environment {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
        .collect()
}

/// The variables that direnv set in this environment, and those that it would put back in another folder.
pub fn direnv_state(env: &Environment) -> [Environment; 2] {
    let diff = decode(env, DIFF).unwrap_or_default();
    [variables(&diff["n"]), variables(&diff["p"])]
}

/// [`DIFF`] with no old value of the names that are `covered`, if it has one. `next` has their new ones.
pub fn cleared_diff(
    held: &Environment,
    next: &Environment,
    is_covered: impl Fn(&str) -> bool,
) -> Option<Secret> {
    let before = decode(held, DIFF)?;
    let mut diff = before.clone();
    diff.get_mut("p")?.as_object_mut()?.retain(|name, _| !is_covered(name));
    for (name, value) in
        diff.get_mut("n")?.as_object_mut()?.iter_mut().filter(|(name, _)| is_covered(name))
    {
        *value =
            next.get(name).map(|value| value.expose().to_string_lossy()).unwrap_or_default().into();
    }
    let packed = || miniz_oxide::deflate::compress_to_vec_zlib(diff.to_string().as_bytes(), 6);
    (diff != before).then(|| Secret::new(BASE64_URL_SAFE.encode(packed())))
}

pub fn is_under(tool: Keeper, env: &Environment) -> bool {
    env.get(if tool == Keeper::Mise { "__MISE_DIFF" } else { DIFF }).is_some()
}

struct Given {
    /// `None` where the tool is missing or failed, or the project's file is not allowed.
    values: Option<Environment>,
    decoys: Vec<String>,
    files: Vec<(PathBuf, Option<Stamp>)>,
    asked: Instant,
}

/// What each tool gives for each folder. Clones share their answers.
#[derive(Clone, Default)]
pub struct ProjectTools(Rc<RefCell<HashMap<(Keeper, PathBuf), Given>>>);

impl ProjectTools {
    /// Asks, unless the last answer still holds. The tool itself refuses a file that was not allowed.
    /// `kept` are left out of `env`, so that only it can set them, and `lacking` are put in.
    pub async fn ask(
        &self,
        tool: Keeper,
        folder: &Path,
        mut env: Environment,
        kept: &[&String],
        lacking: Vec<String>,
    ) {
        let holds = |answer: &Given| {
            answer.asked.elapsed() < ANSWER_LIFE
                && answer.files.iter().all(|(path, then)| stamp(path) == *then)
                && lacking.iter().all(|name| answer.decoys.contains(name))
        };
        if self.0.borrow().get(&(tool, folder.into())).is_some_and(holds) {
            return;
        }
        let (program, words, files): (_, &[&str], &[&str]) = match tool {
            Keeper::Mise => (
                "mise",
                &["env", "--json"],
                &["mise.toml", ".mise.toml", ".tool-versions", ".config/mise/config.toml"],
            ),
            _ => ("direnv", &["exec", ".", "/usr/bin/env", "-0"], &[".envrc"]),
        };
        let paths =
            folder.ancestors().flat_map(|folder| files.iter().map(|file| folder.join(file)));
        // A file is allowed some time after it was edited, and until then the tool gives nothing.
        let base = |name, default| {
            env.get(name)
                .map(|it| it.expose().into())
                .or_else(|| Some(Path::new(env.get("HOME")?.expose()).join(default)))
        };
        let leaves = [
            ("XDG_DATA_HOME", ".local/share", "direnv/allow"),
            ("XDG_STATE_HOME", ".local/state", "mise/trusted-configs"),
        ];
        let paths = paths.chain(
            leaves
                .into_iter()
                .filter_map(|(name, default, leave)| Some(base(name, default)?.join(leave))),
        );
        let mut files: Vec<_> = paths.map(|path| (path.clone(), stamp(&path))).collect();
        kept.iter().map(|name| name.as_str()).chain(STATE).for_each(|name| env.remove(name));
        lacking.iter().for_each(|name| drop(env.set(name, Secret::new(DECOY))));
        let mut values = None;
        if let Some(program) = find_program(OsStr::new(program), folder, &env) {
            let output =
                run_quietly(Command::new(program).args(words).current_dir(folder), &env, PATIENCE)
                    .await;
            values = output.ok().and_then(|output| match tool {
                Keeper::Mise => Some(variables(&serde_json::from_slice(&output).ok()?)),
                _ => Some(Environment::from_block(&output)),
            });
        }
        let watches =
            values.as_ref().and_then(|values| decode(values, "DIRENV_WATCHES")).unwrap_or_default();
        let watched = watches
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|watch| watch["path"].as_str().or(watch["Path"].as_str()));
        files.extend(watched.map(|path| (path.into(), stamp(path.as_ref()))));
        self.0.borrow_mut().insert(
            (tool, folder.into()),
            Given { values, decoys: lacking, files, asked: Instant::now() },
        );
    }

    pub fn value(&self, tool: Keeper, folder: &Path, name: &str) -> Option<Secret> {
        let value =
            self.0.borrow().get(&(tool, folder.into()))?.values.as_ref()?.get(name).cloned();
        value.filter(|value| value.expose() != DECOY)
    }

    /// Whether the folder's `.envrc` unsets a name. `None` if direnv gave no answer on that.
    pub fn unsets(&self, folder: &Path, name: &str) -> Option<bool> {
        let all = self.0.borrow();
        let given = all
            .get(&(Keeper::Direnv, folder.into()))
            .filter(|it| it.decoys.iter().any(|own| own == name))?;
        Some(given.values.as_ref()?.get(name).is_none())
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.0
            .borrow()
            .values()
            .flat_map(|answer| &answer.files)
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let warn = |(tool, folder): &(Keeper, PathBuf)| {
            let (tool, check) =
                if *tool == Keeper::Mise { ("mise", "env") } else { ("direnv", "status") };
            format!(
                "{tool} gave nothing for {}, so the values kept there are not checked; see `{tool} {check}` in it",
                folder.display()
            )
        };
        self.0
            .borrow()
            .iter()
            .filter(|(_, answer)| answer.values.is_none())
            .map(|(key, _)| warn(key))
            .collect()
    }
}
