//! Claude Code's settings, and its state file `.claude.json`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    env::{Environment, Secret},
    harness::{
        Agent, Cached, Override, ReadOnce,
        files::{home_folder, read_as},
        patterns::git_root,
    },
};

const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
const API_KEY: &str = "ANTHROPIC_API_KEY";
/// How much of a key's end it remembers an answer by.
const KEY_TAIL: usize = 20;

/// The few keys that matter, in any of these files. The state file holds much else.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Keys {
    env: Value,
    mcp_servers: Value,
    custom_api_key_responses: Value,
    permissions: Value,
    projects: HashMap<PathBuf, ProjectKeys>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProjectKeys {
    mcp_servers: Value,
}

#[derive(Default)]
pub struct ClaudeSettings(Cached<Keys>);

pub fn config_folder(env: &Environment, cwd: &Path) -> PathBuf {
    home_folder(env, cwd, CONFIG_DIR, ".claude")
}

fn state_file(env: &Environment, cwd: &Path) -> PathBuf {
    home_folder(env, cwd, CONFIG_DIR, "").join(".claude.json")
}

/// The files that it takes settings from. A later one wins.
fn paths(env: &Environment, cwd: &Path) -> [PathBuf; 6] {
    [
        state_file(env, cwd),
        config_folder(env, cwd).join("settings.json"),
        cwd.join(".claude/settings.json"),
        cwd.join(".claude/settings.local.json"),
        git_root(cwd).join(".claude/settings.local.json"),
        "/etc/claude-code/managed-settings.json".into(),
    ]
}

impl ClaudeSettings {
    pub fn has_default_mode(&self, env: &Environment, cwd: &Path) -> bool {
        let files = paths(env, cwd).into_iter().filter_map(|path| self.file(&path));
        files.into_iter().any(|file| !file.permissions["defaultMode"].is_null())
    }

    fn file(&self, path: &Path) -> Option<Rc<Keys>> {
        self.0.get(path, read_as)
    }

    pub fn overrides(&self, agent: &Agent) -> Vec<Override> {
        let stored = |path: PathBuf| Some((self.file(&path)?, path));
        // `--settings` takes a file, or the JSON itself.
        let given = agent.arguments.value(&["--settings"]).and_then(|value| {
            let inline = serde_json::from_str(value.to_str()?).ok();
            inline
                .map(|file| (Rc::new(file), "--settings".into()))
                .or_else(|| stored(agent.cwd.join(value)))
        });
        let mut files: Vec<_> = paths(agent.env, agent.cwd).map(stored).into();
        // Only the managed settings beat a flag.
        files.insert(files.len() - 1, given);
        let mut all = Vec::new();
        for (settings, file) in files.into_iter().flatten() {
            all.extend(settings.env.as_object().into_iter().flatten().map(|(name, value)| {
                Override {
                    name: name.clone(),
                    value: Secret::new(
                        value.as_str().map_or_else(|| value.to_string(), String::from),
                    ),
                    file: file.clone(),
                }
            }));
        }
        all
    }

    pub fn refused_key(&self, env: &Environment, cwd: &Path) -> Option<(&'static str, PathBuf)> {
        let (key, path) = (env.get(API_KEY)?.expose().to_str()?, state_file(env, cwd));
        let (tail, state) = (key.get(key.len().saturating_sub(KEY_TAIL)..)?, self.file(&path)?);
        let is_in = |list: &str| {
            state.custom_api_key_responses[list]
                .as_array()
                .is_some_and(|tails| tails.iter().any(|known| known == tail))
        };
        (is_in("rejected") && !is_in("approved")).then_some((API_KEY, path))
    }

    pub fn read_once(&self, agent: &Agent) -> ReadOnce {
        let (path, root) = (state_file(agent.env, agent.cwd), git_root(agent.cwd));
        let state = self.file(&path);
        let parts = state.as_ref().map(|state| {
            let local = |folder| {
                state.projects.get(folder).map_or(&Value::Null, |project| &project.mcp_servers)
            };
            vec![&state.env, &state.mcp_servers, local(agent.cwd), local(root)]
        });
        ReadOnce::settings(path, parts)
    }
}
