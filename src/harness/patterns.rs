//! The placeholders and file patterns of a [`Spec`](super::Spec).

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use glob::Pattern;

use super::{
    Agent, Spec,
    moment::Momentary,
    spec::{ID, SHORT_ID},
    stamp,
};

/// Stands for the git root among the names of variables, none of which has a space.
const ROOT: &str = "git root";
const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Expands `~`, `${NAME}` and `${NAME:-default}`. `None` where a name is unset and has no default.
fn expand(pattern: &str, value: &impl Fn(&str) -> Option<String>) -> Option<String> {
    if let Some(rest) = pattern.strip_prefix('~') {
        return Some(value("HOME")? + &expand(rest, value)?);
    }
    let Some((before, rest)) = pattern.split_once("${") else { return Some(pattern.to_owned()) };
    let (inner, after) = rest.split_once('}')?;
    let found = match inner.split_once(":-") {
        Some((name, default)) => value(name).or_else(|| expand(default, value)),
        None => value(inner),
    };
    Some([before, &found?, &expand(after, value)?].concat())
}

pub fn git_root(cwd: &Path) -> &Path {
    cwd.ancestors().find(|folder| stamp(&folder.join(".git")).is_some()).unwrap_or(cwd)
}

pub fn with_id(pattern: &str, id: &str) -> String {
    pattern.replace(ID, id).replace(SHORT_ID, id.get(..8).unwrap_or(id))
}

thread_local! {
    static MATCHES: Momentary<String, Vec<PathBuf>> = Momentary::default();
}

pub fn matching(pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    // glob looks at every folder from the root down, and most patterns lead nowhere.
    let fixed = pattern.split(WILDCARDS).next().and_then(|fixed| fixed.rsplit_once('/'));
    let is_there =
        fixed.is_none_or(|(folder, _)| folder.is_empty() || stamp(folder.as_ref()).is_some());
    let search = || Vec::from_iter(glob::glob(pattern).into_iter().flatten().flatten());
    is_there.then(|| MATCHES.with(|known| known.get(pattern.into(), search))).into_iter().flatten()
}

impl Spec {
    /// A pattern as a whole path. `quote` is for the text that is filled in.
    fn fill(&self, pattern: &str, agent: &Agent, quote: fn(&str) -> String) -> Option<String> {
        let quoted = |text: &OsStr| text.to_str().filter(|text| !text.is_empty()).map(quote);
        let value = |name: &str| match name {
            ROOT => quoted(git_root(agent.cwd).as_os_str()),
            _ if name.starts_with('-') => {
                quoted(agent.arguments.value(&name.split('|').collect::<Vec<_>>())?)
            }
            _ => quoted(agent.env.get(name)?.expose()),
        };
        let pattern = pattern.replace("{home}", &self.home).replace("{-", "${-");
        let whole = expand(&pattern.replace("{root}", &format!("${{{ROOT}}}")), &value)?;
        Some(if whole.starts_with('/') {
            whole
        } else {
            quoted(agent.cwd.as_os_str())? + "/" + &whole
        })
    }

    pub(super) fn globs(&self, patterns: &[String], agent: &Agent) -> Vec<String> {
        patterns.iter().filter_map(|pattern| self.fill(pattern, agent, Pattern::escape)).collect()
    }

    pub(super) fn existing(&self, patterns: &[String], agent: &Agent) -> Vec<PathBuf> {
        // A plain path costs one look, which a fleet's agents share.
        let (wild, plain): (Vec<_>, Vec<_>) =
            patterns.iter().cloned().partition(|it| it.contains(WILDCARDS));
        let plain = plain
            .iter()
            .filter_map(|pattern| self.path(pattern, agent))
            .filter(|path| stamp(path).is_some());
        plain.chain(self.globs(&wild, agent).iter().flat_map(|pattern| matching(pattern))).collect()
    }

    /// For a pattern with no wildcard. The file need not exist.
    pub(super) fn path(&self, pattern: &str, agent: &Agent) -> Option<PathBuf> {
        Some(Path::new(&self.fill(pattern, agent, str::to_owned)?).components().collect())
    }
}
