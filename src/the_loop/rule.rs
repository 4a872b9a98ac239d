//! From the-loop 20.0 its env file holds the daemon's credentials, which agents must not get.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    env::{Environment, RESERVED, is_name},
    store::Rule,
};

const CREDENTIALS: [&str; 5] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "THE_LOOP_GH_WEBHOOK_SECRET",
    "THE_LOOP_SLACK_BOT_TOKEN",
    "THE_LOOP_SLACK_APP_TOKEN",
];

/// What the-loop's config shows. Both 19.28 and 20.10 write version 0.12.0, or none.
pub(super) fn configured_rule(config: &Value) -> Option<Rule> {
    if ["/env/sessionPassthrough", "/env/sessionCredentials"]
        .iter()
        .any(|key| config.pointer(key).is_some())
    {
        return Some(Rule::Passthrough);
    }
    let version = config["version"].to_string();
    let version: Vec<u32> =
        version.trim_matches('"').split('.').map_while(|part| part.parse().ok()).collect();
    (!version.is_empty() && version < vec![0, 12]).then_some(Rule::WholeFile)
}

/// What the command of a pane that the-loop started shows: 20.x wraps it in `env -u NAME…`.
pub fn shown_rule(command: &str) -> Rule {
    let words: Vec<_> =
        command.trim_start_matches(['"', '\'']).split_whitespace().take(2).collect();
    if matches!(words[..], [env, "-u"] if env.rsplit('/').next() == Some("env")) {
        Rule::Passthrough
    } else {
        Rule::WholeFile
    }
}

/// Which names of the file reach a pane.
#[derive(Debug)]
pub struct Passthrough {
    names: BTreeSet<String>,
    credentials: BTreeSet<String>,
    grants: Vec<Grant>,
    /// Credential names that the config lists as passthrough in vain.
    pub refused: Vec<String>,
}

/// An entry of `env.sessionCredentials`.
#[derive(Debug)]
struct Grant {
    name: String,
    from: String,
    /// `None` admits every session.
    repositories: Option<Vec<String>>,
}

fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.trim().to_owned()],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Every string under a key that ends in `tokenEnv` or `secretEnv`.
fn credential_names(value: &Value) -> Vec<String> {
    let under = |(key, value): (&String, &Value)| {
        let key = key.to_lowercase();
        if key.ends_with("tokenenv") || key.ends_with("secretenv") {
            strings(value)
        } else {
            credential_names(value)
        }
    };
    match value {
        Value::Object(entries) => entries.iter().flat_map(under).collect(),
        Value::Array(items) => items.iter().flat_map(credential_names).collect(),
        _ => Vec::new(),
    }
}

fn repository(text: &str) -> String {
    let text = text.to_lowercase();
    text.strip_prefix("github.com/").unwrap_or(&text).to_owned()
}

fn is_declarable(name: &str) -> bool {
    is_name(name) && !RESERVED.contains(&name)
}

impl Grant {
    fn of(entry: &Value) -> Option<Self> {
        let name = entry["name"].as_str().filter(|name| is_declarable(name))?;
        let listed = entry.get("repositories").filter(|list| !list.is_null());
        Some(Self {
            name: name.to_owned(),
            from: entry["from"].as_str().unwrap_or(name).to_owned(),
            repositories: listed
                .map(|list| strings(list).iter().map(|text| repository(text)).collect()),
        })
    }

    fn admits(&self, work_item: Option<&str>) -> bool {
        let of_item =
            work_item.and_then(|item| Some(repository(item.split_once(':')?.1.split_once('#')?.0)));
        self.repositories
            .as_ref()
            .is_none_or(|listed| of_item.is_some_and(|name| listed.contains(&name)))
    }
}

impl Passthrough {
    pub(super) fn of(config: &Value) -> Self {
        let (listed, grants) =
            (config.pointer("/env/sessionPassthrough"), config.pointer("/env/sessionCredentials"));
        let credentials: BTreeSet<_> = credential_names(config)
            .into_iter()
            .chain(CREDENTIALS.map(String::from))
            .filter(|name| is_declarable(name))
            .collect();
        let (refused, names): (Vec<_>, _) =
            listed.into_iter().flat_map(strings).partition(|name| credentials.contains(name));
        let grants =
            grants.and_then(Value::as_array).into_iter().flatten().filter_map(Grant::of).collect();
        Self { names: names.into_iter().collect(), credentials, grants, refused }
    }

    pub fn has_credential(&self, file: &Environment) -> bool {
        self.credentials.iter().any(|name| file.get(name).is_some())
    }

    /// What a session gets from the file, and the names that it must not hold.
    pub fn apply(
        &self,
        file: &Environment,
        work_item: Option<&str>,
    ) -> (Environment, BTreeSet<String>) {
        let granted = self
            .grants
            .iter()
            .filter(|grant| grant.admits(work_item))
            .map(|grant| (&grant.name, &grant.from));
        let mut handed = Environment::default();
        for (name, from) in self.names.iter().map(|name| (name, name)).chain(granted) {
            if let Some(value) = file.get(from) {
                handed.set(name, value.clone());
            }
        }
        let guarded = self
            .credentials
            .iter()
            .chain(self.grants.iter().map(|grant| &grant.name))
            .map(String::as_str);
        let withheld = file
            .names()
            .chain(guarded)
            .filter(|name| handed.get(name).is_none())
            .map(String::from)
            .collect();
        (handed, withheld)
    }

    /// A passthrough name that the file lacks stays as the process has it.
    pub fn leaves_alone(&self, name: &str) -> bool {
        self.names.contains(name)
    }
}
