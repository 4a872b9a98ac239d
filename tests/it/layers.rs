//! The shape of the source, as `docs/architecture.md` draws it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use crate::support::checkout;

/// From the top. Each may use only those after it.
const LAYERS: &str = "cli commands roll roll/step roll/tools plan observe observe/back observe/fleet observe/observed
    observe/behind observe/values observe/find site model tmux the_loop store harness argv process failure secrecy env control";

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

/// Without comments and tests.
fn code(source: &str) -> String {
    let product = source.split("#[cfg(test)]").next().unwrap();
    product
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect()
}

/// The paths with which a text begins, with braces expanded.
fn expand(text: &str) -> Vec<String> {
    let (mut paths, mut open, mut path) = (Vec::new(), Vec::new(), String::new());
    for c in text.chars().filter(|c| !c.is_whitespace()) {
        match c {
            '{' if path.ends_with(':') => open.push(path.clone()),
            _ if c.is_alphanumeric() || "_:".contains(c) => path.push(c),
            _ => {
                paths.push(std::mem::take(&mut path));
                open.truncate(open.len().saturating_sub((c == '}').into()));
                let Some(prefix) = open.last() else { break };
                path.clone_from(prefix);
            }
        }
    }
    paths.retain(|path| !path.is_empty() && !path.ends_with(':'));
    paths
}

/// The code of each module, by its path, such as `roll/step/run`.
struct Modules(BTreeMap<String, String>);

impl Modules {
    fn of(files: Vec<(String, String)>) -> Self {
        let module = |file: &str| file.trim_end_matches(".rs").trim_end_matches("/mod").to_owned();
        Self(files.iter().map(|(file, source)| (module(file), code(source))).collect())
    }

    /// What a module passes on, and the rest of its code.
    fn split(&self, module: &str) -> (Vec<String>, String) {
        let mut pieces = self.0[module].split("pub use ");
        let (mut passed, mut rest) = (Vec::new(), pieces.next().unwrap().to_owned());
        for piece in pieces {
            passed.extend(expand(piece));
            rest += piece.split_once(';').unwrap().1;
        }
        (passed, rest)
    }

    /// The module that defines what `path` names, seen from `module`.
    fn resolve(&self, module: &str, path: &str) -> String {
        let mut at = module.to_owned();
        for name in path.split("::") {
            let child = format!("{at}/{name}").trim_start_matches('/').to_owned();
            let passed =
                || self.split(&at).0.into_iter().find(|it| it.ends_with(&format!("::{name}")));
            at = match name {
                "crate" => String::new(),
                "self" => at,
                "super" => at.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned(),
                _ if self.0.contains_key(&child) => child,
                _ => passed().map_or(at.clone(), |path| self.resolve(&at, &path)),
            };
        }
        at
    }

    fn uses(&self, module: &str) -> BTreeSet<String> {
        let (passed, code) = self.split(module);
        let children = self.0.keys().filter_map(|other| other.strip_prefix(&format!("{module}/")));
        let roots =
            ["crate", "super", "self"].into_iter().chain(children).map(|root| format!("{root}::"));
        let is_start =
            |at: &usize| !code[..*at].ends_with(|c: char| c.is_alphanumeric() || "_:".contains(c));
        let starts =
            roots.flat_map(|root| Vec::from_iter(code.match_indices(&root).map(|(at, _)| at)));
        let words: BTreeSet<_> = code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let used =
            passed.into_iter().filter(|path| words.contains(path.rsplit("::").next().unwrap()));
        let paths = starts.filter(is_start).flat_map(|at| expand(&code[at..])).chain(used);
        paths.map(|path| self.resolve(module, &path)).filter(|other| other != module).collect()
    }

    /// The modules that are left once those that use no others have been peeled off, again and again.
    fn in_cycles(&self) -> BTreeMap<&String, BTreeSet<String>> {
        let mut left: BTreeMap<_, _> = self.0.keys().map(|it| (it, self.uses(it))).collect();
        loop {
            let before = left.clone();
            let is_used = |module: &String| before.values().any(|uses| uses.contains(module));
            left.values_mut().for_each(|uses| uses.retain(|it| before.contains_key(it)));
            left.retain(|module, uses| !uses.is_empty() && is_used(module));
            if left == before {
                return left;
            }
        }
    }

    fn upward(&self) -> Vec<String> {
        let rank = |module: &str| {
            let is_within = |layer: &&str| format!("{module}/").starts_with(&format!("{layer}/"));
            let own = LAYERS.split_whitespace().enumerate().filter(|(_, layer)| is_within(layer));
            own.last().unwrap_or_else(|| panic!("{module} is in no layer")).0
        };
        let pairs =
            self.0.keys().flat_map(|it| self.uses(it).into_iter().map(move |used| (it, used)));
        pairs
            .filter(|(it, used)| rank(it) > rank(used))
            .map(|(it, used)| format!("{it} uses {used}"))
            .collect()
    }
}

#[test]
fn no_import_runs_upward_and_no_files_form_a_cycle() {
    let modules = Modules::of(sources());
    assert_eq!(modules.upward(), [""; 0]);
    assert_eq!(modules.in_cycles(), BTreeMap::new());
}

#[test]
fn an_upward_import_and_a_cycle_through_a_reexport_would_be_seen() {
    let files = [
        ("cli/mod.rs", "pub fn main() {}"),
        ("plan/mod.rs", "pub use step::Step;\npub use timing::{Clock, may_stop};"),
        ("plan/step.rs", "use super::may_stop;\nfn f() { crate::cli::main(); }"),
        ("plan/timing.rs", "use crate::{plan::{Step}};"),
    ];
    let modules = Modules::of(files.map(|(file, code)| (file.into(), code.into())).into());
    assert_eq!(modules.upward(), ["plan/step uses cli"]);
    assert_eq!(Vec::from_iter(modules.in_cycles().into_keys()), ["plan/step", "plan/timing"]);
}

/// Each file that `is_checked` and holds one of `signs`.
fn offenders(is_checked: impl Fn(&str) -> bool, signs: &[&str]) -> Vec<String> {
    let checked = sources().into_iter().filter(|(file, _)| is_checked(file));
    let sign_in = |(file, source): (String, String)| {
        Some(format!("{file}: {}", signs.iter().find(|sign| code(&source).contains(**sign))?))
    };
    checked.filter_map(sign_in).collect()
}

#[test]
fn the_model_and_the_planner_touch_nothing() {
    let is_pure = |file: &str| file.starts_with("plan/") || file.starts_with("model/");
    let signs =
        ["async ", "fs::", "tokio", "::read(", ".is_alive()", ".exists()", "Tmux", "impl Fn"];
    assert_eq!(offenders(is_pure, &signs), [""; 0]);
}

#[test]
fn only_life_the_store_and_a_step_read_the_intent_or_the_stop() {
    let may = ["observe/find/life.rs", "store/", "roll/step/"];
    assert_eq!(
        offenders(|file| !may.iter().any(|it| file.starts_with(it)), &[".intent", ".stopped"]),
        [""; 0]
    );
}

#[test]
fn only_the_harnesses_name_an_agent() {
    let tables = fs::read_dir(checkout().join("src/harness/shipped")).unwrap().flatten();
    let names = tables.map(|table| table.path().file_stem().unwrap().to_str().unwrap().to_owned());
    let signs: Vec<_> =
        names.flat_map(|name| [format!("\"{name}\""), format!("`{name} ")]).collect();
    let signs: Vec<_> = signs.iter().map(String::as_str).collect();
    assert_eq!(offenders(|file| !file.starts_with("harness/"), &signs), [""; 0]);
}

#[test]
fn no_two_types_have_one_name() {
    let mut homes = BTreeMap::<_, Vec<_>>::new();
    for (file, source) in sources() {
        for line in code(&source).lines() {
            let mut words = line
                .split([' ', '<', '(', ';'])
                .skip_while(|it| it.starts_with("pub") || it.ends_with(')'));
            if let (Some("struct" | "enum" | "type" | "trait"), Some(name)) =
                (words.next(), words.next())
            {
                homes.entry(name.to_owned()).or_default().push(file.clone());
            }
        }
    }
    // Each subcommand has its `Args`, and the library's names are promised to its users.
    let is_public = |file: &String| file.starts_with("control/") || file.starts_with("env/");
    homes.values_mut().for_each(|files| files.retain(|file| !is_public(file)));
    homes.retain(|name, files| files.len() > 1 && name != "Args");
    assert_eq!(homes, BTreeMap::new());
}
