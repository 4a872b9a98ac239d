//! A one-shot run in which a program tries its own key, so that the key goes only where it would.

use std::{collections::BTreeMap, ffi::OsString, path::Path, time::Duration};

use serde::Deserialize;
use serde_json::Value;
use tokio::process::Command;

use super::expression::Expression;
use crate::{
    argv::{Arguments, Flags},
    env::{Environment, Secret},
    process::{RunError, run_quietly, run_until},
};

const PATIENCE: Duration = Duration::from_secs(20);

/// A `[harness.NAME.trial]` table. The keys are described in the reference.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    run: Vec<String>,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    unless: Vec<String>,
    #[serde(default)]
    pub(super) names_in: Vec<String>,
    servers: Option<Servers>,
    accepted: Option<Expression>,
    rejected: Expression,
    unreachable: Option<Expression>,
}

/// MCP servers that must be turned off one by one.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Servers {
    /// Prints JSON, in which they stand `at` this pointer.
    list: Vec<String>,
    #[serde(default)]
    at: String,
    off: Vec<String>,
}

/// A trial's output may hold the key, so this is all that is kept of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    Rejected,
    Unproven(String),
}

/// The program that a trial runs, and the agent's own flags that choose its provider.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Trier {
    pub program: Vec<OsString>,
    pub flags: Vec<OsString>,
}

impl Trial {
    /// For a token in `GH_TOKEN`. To another host than GitHub's own, `gh` does not send that.
    pub fn of_github() -> Self {
        let table = r#"run = ["api", "rate_limit", "--silent"]
            unless = ["GH_HOST", "COPILOT_GH_HOST"]
            rejected = "HTTP 401""#;
        toml::from_str(table).expect("the table is valid")
    }

    /// `None` where the trial might not go to the agent's address, as beside an unknown flag.
    pub fn flags_among(
        &self,
        known: &Flags,
        given: &Arguments,
        env: &Environment,
    ) -> Option<Vec<OsString>> {
        let is_unknown =
            given.flags.iter().any(|flag| flag.name.starts_with('-') && !known.has(&flag.name));
        let is_excluded = given.find(&self.unless).is_some()
            || self.unless.iter().any(|name| env.get(name).is_some());
        (!is_unknown && !is_excluded)
            .then(|| given.without(|flag| !self.flags.contains(&flag.name)).flag_words())
    }

    pub async fn run(&self, trier: &Trier, cwd: &Path, env: &Environment) -> Answer {
        self.try_run(trier, cwd, env)
            .await
            .unwrap_or_else(|error| Answer::Unproven(error.to_string()))
    }

    async fn try_run(
        &self,
        trier: &Trier,
        cwd: &Path,
        env: &Environment,
    ) -> Result<Answer, RunError> {
        let scratch = tempfile::tempdir()?;
        std::fs::write(scratch.path().join("x"), "x")?;
        let command = |template: &[String], servers: &[String]| {
            let words = template.iter().flat_map(|word| match &**word {
                "{flags}" => trier.flags.clone(),
                "{servers}" => servers.iter().map(OsString::from).collect(),
                word => vec![word.replace("{scratch}", &scratch.path().to_string_lossy()).into()],
            });
            let mut command = Command::new(&trier.program[0]);
            command.args(&trier.program[1..]).args(words).current_dir(cwd);
            command
        };
        let mut off = Vec::new();
        if let Some(servers) = &self.servers {
            let listing = run_quietly(&mut command(&servers.list, &[]), env, PATIENCE).await?;
            let Some(words) = servers.turned_off(&listing) else {
                return Ok(Answer::Unproven("its MCP servers could not be turned off".into()));
            };
            off = words;
        }
        let mut env = env.clone();
        for (name, value) in &self.env {
            let value = value.replace("{servers}", &off.join(","));
            env.set(
                name,
                Secret::new(value.replace("{scratch}", &scratch.path().to_string_lossy())),
            );
        }
        let answer =
            run_until(&mut command(&self.run, &off), &env, PATIENCE, |text| self.answer_in(text))
                .await?;
        let by_exit = if self.accepted.is_none() {
            Answer::Accepted
        } else {
            Answer::Unproven("no clear answer".into())
        };
        Ok(answer.unwrap_or(by_exit))
    }

    fn answer_in(&self, text: &str) -> Option<Answer> {
        let signs = [
            (Some(&self.rejected), Answer::Rejected),
            (self.accepted.as_ref(), Answer::Accepted),
            (
                self.unreachable.as_ref(),
                Answer::Unproven("the provider could not be reached".into()),
            ),
        ];
        signs.into_iter().find_map(|(sign, answer)| sign?.is_in(text).then_some(answer))
    }
}

impl Servers {
    /// `None` for a listing that is no JSON, or has a name that would be syntax in a setting.
    fn turned_off(&self, listing: &[u8]) -> Option<Vec<String>> {
        let listing: Value = serde_json::from_slice(listing).ok()?;
        let names: Vec<&str> = match listing.pointer(&self.at) {
            Some(Value::Array(all)) => {
                all.iter().map(|it| it["name"].as_str()).collect::<Option<_>>()?
            }
            Some(Value::Object(all)) => all.keys().map(String::as_str).collect(),
            _ => Vec::new(),
        };
        let is_plain = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let off =
            |name: &&str| Vec::from_iter(self.off.iter().map(|word| word.replace("{name}", name)));
        names.iter().all(is_plain).then(|| names.iter().flat_map(off).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{argv::Word, harness::Harnesses};

    #[test]
    fn only_the_flags_that_choose_a_provider_are_passed_on_and_an_unknown_one_rules_a_trial_out() {
        let harnesses = Harnesses::new(&Default::default());
        for (agent, line, passed) in [
            (
                "aider",
                "notes.py --yes-always --openai-api-base http://gw",
                Some("--openai-api-base http://gw"),
            ),
            ("aider", "--openai-api-b http://gw", None),
            ("codex", "--yolo -p work -m big", Some("-p work -m big")),
            ("codex", "--remote host", None),
        ] {
            let harness = harnesses.get(agent).unwrap();
            let given = harness.flags.parse(&Vec::from_iter(line.split(' ').map(Word::new)));
            let flags = harness.trial.as_ref().unwrap().flags_among(
                &harness.flags,
                &given,
                &Environment::default(),
            );
            assert_eq!(
                flags.map(|words| words.join(" ".as_ref())),
                passed.map(OsString::from),
                "{line}"
            );
        }
    }

    #[test]
    fn each_listed_server_is_turned_off_or_there_is_no_trial() {
        let servers =
            |at: &str| Servers { list: Vec::new(), at: at.into(), off: vec!["{name}=off".into()] };
        assert_eq!(servers("").turned_off(br#"[{"name": "notes"}]"#).unwrap(), ["notes=off"]);
        assert_eq!(
            servers("/mcp").turned_off(br#"{"mcp": {"a": 1, "b": 2}}"#).unwrap(),
            ["a=off", "b=off"]
        );
        assert_eq!(servers("").turned_off(br#"[{"name": "a.b"}]"#), None);
        assert_eq!(servers("").turned_off(b"error"), None);
    }
}
