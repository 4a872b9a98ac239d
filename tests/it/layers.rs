//! Imports run one way, as `docs/architecture.md` says.

use std::{collections::BTreeSet, fs};

use crate::support::checkout;

/// From the top. Each may use only those after it.
const LAYERS: [&str; 16] = [
    "cli", "commands", "roll", "plan", "observe", "model", "tmux", "store", "harness", "argv",
    "process", "keys", "failure", "secrecy", "env", "control",
];

/// Each path that a file names from the crate's root, with braces expanded.
fn imports(source: &str) -> BTreeSet<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut paths = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let (mut open, mut path) = (Vec::new(), String::new());
        for c in rest.chars().filter(|c| !c.is_whitespace()) {
            match c {
                '{' => open.push(path.clone()),
                _ if c.is_alphanumeric() || "_:".contains(c) => path.push(c),
                _ => {
                    paths.insert(std::mem::take(&mut path));
                    open.truncate(open.len().saturating_sub((c == '}').into()));
                    let Some(prefix) = open.last() else { break };
                    path.clone_from(prefix);
                }
            }
        }
    }
    paths.retain(|path| !path.is_empty());
    paths
}

fn is_allowed(file: &str, import: &str) -> bool {
    let rank = |path: &str| {
        LAYERS.iter().position(|layer| path.split(['/', '.', ':']).next() == Some(layer))
    };
    let crosses_commands = file.starts_with("commands/") && import.starts_with("commands::");
    rank(file).unwrap_or_else(|| panic!("{file} is in no layer")) <= rank(import).unwrap()
        && (!crosses_commands || file.starts_with("commands/watch/"))
}

/// Each file below the crate's root, with its text.
pub fn sources() -> Vec<(String, String)> {
    let root = checkout().join("src");
    let files = glob::glob(root.join("**/*.rs").to_str().unwrap()).unwrap().flatten();
    let named = files.map(|file| {
        (
            file.strip_prefix(&root).unwrap().display().to_string(),
            fs::read_to_string(&file).unwrap(),
        )
    });
    named.filter(|(file, _)| file != "lib.rs" && file != "main.rs").collect()
}

#[test]
fn no_import_runs_upward() {
    for (file, source) in sources() {
        for import in imports(&source) {
            assert!(is_allowed(&file, &import), "{file} imports {import}");
        }
        let is_command = file.starts_with("commands/") && file.matches('/').count() == 1;
        let way_round = if is_command { "super::" } else { "super::super::" };
        assert!(!source.contains(way_round), "{file} goes round the rule with {way_round}");
    }
}

#[test]
fn an_upward_import_would_be_seen() {
    let found = imports(
        "use crate::{env::Secret, roll::{Context, canary}};\nfn f() { crate::cli::main(); }",
    );
    let refused: Vec<_> =
        found.iter().filter(|import| !is_allowed("plan/mod.rs", import)).collect();
    assert_eq!(refused, ["cli::main", "roll::Context", "roll::canary"]);
    assert!(!is_allowed("commands/start.rs", "commands::restart::restart"));
}

#[test]
fn the_planner_touches_nothing() {
    for (file, source) in sources().iter().filter(|(file, _)| file.starts_with("plan/")) {
        for sign in ["async ", "std::fs", "tokio", "::read(", ".is_alive()", ".exists()", "Tmux"] {
            assert!(!source.contains(sign), "{file} holds {sign}");
        }
    }
}
