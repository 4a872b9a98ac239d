//! The placeholders and file patterns of a [`Spec`](super::Spec).

use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::env::Environment;

pub const ID: &str = "{id}";
pub const SHORT_ID: &str = "{id8}";
pub const PROMPT: &str = "{prompt}";

/// Expands `~`, `${NAME}` and `${NAME:-default}`. `None` where a name is unset and has no default.
fn expand(pattern: &str, env: &Environment) -> Option<String> {
    let value = |name: &str| {
        Some(Pattern::escape(env.get(name)?.expose().to_str()?)).filter(|value| !value.is_empty())
    };
    if let Some(rest) = pattern.strip_prefix('~') {
        return Some(value("HOME")? + &expand(rest, env)?);
    }
    let Some((before, rest)) = pattern.split_once("${") else { return Some(pattern.to_owned()) };
    let (inner, after) = rest.split_once('}')?;
    let found = match inner.split_once(":-") {
        Some((name, default)) => value(name).or_else(|| expand(default, env)),
        None => value(inner),
    };
    Some([before, &found?, &expand(after, env)?].concat())
}

pub fn with_id(pattern: &str, id: &str) -> String {
    pattern.replace(ID, id).replace(SHORT_ID, id.get(..8).unwrap_or(id))
}

pub fn matching(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    glob::glob(pattern).into_iter().flatten().flatten()
}

/// Each pattern as a whole path, for an agent in `cwd`.
pub fn rooted(patterns: &[String], env: &Environment, cwd: &Path) -> Vec<String> {
    let whole = |pattern: String| {
        if pattern.starts_with('/') {
            pattern
        } else {
            format!("{}/{pattern}", Pattern::escape(&cwd.to_string_lossy()))
        }
    };
    patterns.iter().filter_map(|pattern| expand(pattern, env)).map(whole).collect()
}
