//! What direnv set in an agent's environment, and what it would set now.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::OsStr,
    path::{Path, PathBuf},
    rc::Rc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE};
use serde_json::Value;
use tokio::process::Command;

use crate::{
    env::{Environment, MAX_SOURCE, Secret},
    harness::{Stamp, stamp},
    observe::find::command::find_program,
    process::run_quietly,
};

const STATE: [&str; 4] = ["DIRENV_DIFF", "DIRENV_DIR", "DIRENV_FILE", "DIRENV_WATCHES"];
const PATIENCE: Duration = Duration::from_secs(30);
/// An `.envrc` may ask a password manager, whose answer changes with no file changing.
const ANSWER_LIFE: Duration = Duration::from_secs(300);

/// direnv keeps its state in variables, as JSON that is compressed and then spelled in base64.
fn decode(env: &Environment, name: &str) -> Option<Value> {
    let packed = BASE64_URL_SAFE.decode(env.get(name)?.expose().as_encoded_bytes()).ok()?;
    serde_json::from_slice(
        &miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&packed, MAX_SOURCE).ok()?,
    )
    .ok()
}

/// The variables that direnv set in this environment.
pub fn set_in(env: &Environment) -> Environment {
    let diff = decode(env, "DIRENV_DIFF").unwrap_or_default();
    diff["n"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
        .collect()
}

struct Given {
    /// `None` where direnv is missing or failed, or the `.envrc` is not allowed.
    values: Option<Environment>,
    files: Vec<(PathBuf, Option<Stamp>)>,
    asked: Instant,
}

/// What direnv gives for each folder. Clones share their answers.
#[derive(Clone, Default)]
pub struct Direnv(Rc<RefCell<HashMap<PathBuf, Given>>>);

impl Direnv {
    /// Asks, unless the last answer still holds. direnv itself
    /// refuses an `.envrc` that was not allowed. `kept` are left out of `env`, so that only it can set them.
    pub async fn ask(
        &self,
        folder: &Path,
        mut env: Environment,
        kept: impl Iterator<Item = &String>,
    ) {
        let holds = |answer: &Given| {
            answer.asked.elapsed() < ANSWER_LIFE
                && answer.files.iter().all(|(path, then)| stamp(path) == *then)
        };
        if self.0.borrow().get(folder).is_some_and(holds) {
            return;
        }
        let envrcs: Vec<_> = folder
            .ancestors()
            .map(|folder| folder.join(".envrc"))
            .map(|path| (path.clone(), stamp(&path)))
            .collect();
        kept.map(String::as_str).chain(STATE).for_each(|name| env.remove(name));
        let mut values = None;
        if let Some(program) = find_program(OsStr::new("direnv"), folder, &env) {
            let mut command = Command::new(program);
            command.args(["exec", ".", "/usr/bin/env", "-0"]).current_dir(folder);
            values = run_quietly(&mut command, &env, PATIENCE)
                .await
                .ok()
                .map(|block| Environment::from_block(&block));
        }
        let watches =
            values.as_ref().and_then(|values| decode(values, "DIRENV_WATCHES")).unwrap_or_default();
        let watched = watches
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|watch| watch["path"].as_str().or(watch["Path"].as_str()));
        let files = watched.map(|path| (path.into(), stamp(path.as_ref()))).chain(envrcs).collect();
        self.0.borrow_mut().insert(folder.into(), Given { values, files, asked: Instant::now() });
    }

    pub fn value(&self, folder: &Path, name: &str) -> Option<Secret> {
        self.0.borrow().get(folder)?.values.as_ref()?.get(name).cloned()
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
        let warn = |folder: &PathBuf| {
            format!(
                "direnv gave nothing for {}, so the values kept there are not checked; see `direnv status` in it",
                folder.display()
            )
        };
        self.0
            .borrow()
            .iter()
            .filter(|(_, answer)| answer.values.is_none())
            .map(|(folder, _)| warn(folder))
            .collect()
    }
}
