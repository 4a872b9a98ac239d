//! Codex, as of 0.177.3.
//!
//! Requests are made by a daemon that every agent of one Codex home shares.

mod conversation;
mod rollouts;

use std::{
    collections::HashSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use self::{
    conversation::{INDEX, Indexes, Search},
    rollouts::Rollouts,
};
use super::{
    Agent, Arguments, Cached, Daemon, Doubt, Flags, Harness, Known, Opening, Override, ReadOnce,
    Sign, base_name, home_folder, read_json,
    screen::{self, Screen, Shown},
    version_of, words,
};
use crate::{env::Environment, process::Process};

const HOME: &str = "CODEX_HOME";
pub struct Codex {
    programs: Vec<String>,
    flags: Flags,
    rollouts: Rollouts,
    indexes: Indexes,
    configs: Cached<Value>,
}

fn home(env: &Environment, cwd: &Path) -> PathBuf {
    home_folder(env, cwd, HOME, ".codex")
}

/// The folder that its conversations record.
fn workspace(cwd: &Path, arguments: &Arguments) -> PathBuf {
    let chosen =
        arguments.value(&["-C", "--cd"]).and_then(|folder| cwd.join(folder).canonicalize().ok());
    chosen.unwrap_or_else(|| cwd.to_owned())
}

fn is_spinner(c: char) -> bool {
    ('\u{2800}'..='\u{28ff}').contains(&c)
}

impl Codex {
    pub fn new() -> Self {
        let flags = Flags {
            switches: words(
                "--strict-config --oss --approve-for-me --dangerously-bypass-approvals-and-sandbox --yolo
                 --full-auto --dangerously-bypass-hook-trust --worktree --search --no-alt-screen
                 --no-daemon --last --all --include-non-interactive",
            ),
            values: words(
                "-c --config --enable --disable --remote --remote-auth-token-env --env -m --model
                 --local-provider -p --profile -s --sandbox -C --cd --add-dir -a --ask-for-approval",
            ),
            optional: Vec::new(),
            lists: words("-i --image"),
            dropped: words("-i --image --worktree --last --all --include-non-interactive"),
            keeps_operands: false,
            rights: words("--dangerously-bypass-approvals-and-sandbox --yolo --full-auto --approve-for-me -s --sandbox -a --ask-for-approval"),
            batch: words(
                "-h --help -V --version --cloud agents exec e review login logout mcp mcp-server plugin
                 app-server remote-control completion update doctor sandbox debug apply a queue archive
                 delete migrate-rollouts migrate-nfs-db unarchive cloud exec-server features help",
            ),
        };
        Self {
            programs: words("codex"),
            flags,
            rollouts: Rollouts::default(),
            indexes: Indexes::default(),
            configs: Cached::default(),
        }
    }
}

impl Harness for Codex {
    fn name(&self) -> &str {
        "codex"
    }

    fn programs(&self) -> &[String] {
        &self.programs
    }

    fn flags(&self) -> &Flags {
        &self.flags
    }

    fn conversation(
        &self,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        Search { codex: self, rollouts: &self.rollouts, indexes: &self.indexes }
            .find(agent, known, recorded)
    }

    fn carry_over(&self, kept: &mut Arguments, id: &str, cwd: &Path, env: &Environment) {
        let rollouts = self.rollouts.under(&home(env, cwd));
        let Some(own) = rollouts.iter().find(|rollout| rollout.is_named(id)) else { return };
        // Without this flag, a dialog would ask which folder is meant.
        let moved = own
            .meta()
            .map(|meta| &meta.cwd)
            .filter(|folder| **folder != workspace(cwd, kept) && folder.is_dir());
        if let Some(folder) = moved.and_then(|folder| folder.to_str()) {
            *kept = kept.without(|flag| flag.name == "--cd");
            kept.carry_over("-C", Some(folder));
        }
        if let Some((flag, model)) =
            kept.find(&["-m", "--model"]).and_then(|flag| Some((flag.name.clone(), own.model()?)))
        {
            kept.carry_over(&flag, Some(&model));
        }
    }

    fn check_resumable(
        &self,
        id: &str,
        cwd: &Path,
        env: &Environment,
        _: Option<&Agent>,
    ) -> Result<(), Doubt> {
        let found = self.rollouts.under(&home(env, cwd)).iter().any(|rollout| rollout.is_named(id));
        if found { Ok(()) } else { Err(Doubt::NoTranscript(id.to_owned())) }
    }

    fn arguments(
        &self,
        kept: &Arguments,
        opening: &Opening,
        prompt: Option<&str>,
    ) -> Vec<OsString> {
        let mut arguments = kept.flag_words();
        if let Opening::Resume(id) = opening {
            arguments.insert(0, "resume".into());
            arguments.push(id.into());
        }
        arguments.extend(prompt.map(OsString::from));
        arguments
    }

    fn named_conversation(&self, arguments: &Arguments) -> Option<String> {
        match &arguments.operands[..] {
            [subcommand, id, ..]
                if subcommand == "resume" && arguments.find(&["--last"]).is_none() =>
            {
                Some(id.to_str()?.to_owned())
            }
            _ => None,
        }
    }

    fn assigns_ids(&self) -> bool {
        false
    }

    fn sign(&self, agent: &Agent, conversation: &dyn Fn() -> Option<String>) -> Sign {
        // A turn that KILL cut short stays open in the file for ever, so only fresh writes count.
        let is_mid_turn = |(id, process): (&str, &Process)| {
            let rollouts = self.rollouts.under(&home(agent.env, agent.cwd));
            let own = rollouts.iter().find(|rollout| rollout.is_named(id));
            own.is_some_and(|rollout| {
                rollout.modified >= process.started_at() && rollout.is_mid_turn()
            })
        };
        if agent.title.split(" | ").next().is_some_and(|first| first.ends_with("Action Required")) {
            return Sign::Asking;
        }
        let busy = agent.title.starts_with(is_spinner)
            || conversation().as_deref().zip(agent.processes.first()).is_some_and(is_mid_turn);
        if busy { Sign::Busy } else { Sign::Idle }
    }

    fn read_screen(&self, screen: &Screen) -> Shown {
        screen::codex(screen)
    }

    fn is_draft(&self, file: &Path) -> bool {
        file.parent().is_some_and(|folder| folder.ends_with("editor"))
            && base_name(file.as_os_str()).starts_with(".tmp")
    }

    fn daemon(&self, agent: &Agent) -> Option<Daemon> {
        if agent
            .arguments
            .find(&["--no-daemon", "--remote", "-p", "--profile", "-c", "--config"])
            .is_some()
        {
            return None;
        }
        let folder = home(agent.env, agent.cwd).join("app-server-daemon");
        let read = |name| {
            let file = read_json(&folder.join(name))?;
            let ticks = &file["processIdentity"]["startTicks"];
            let start = ticks.as_u64().or_else(|| ticks.as_str()?.parse().ok())?;
            Some(Process::new(file["pid"].as_i64()?.try_into().ok()?, start))
                .filter(|process| process.is_alive())
        };
        Some(Daemon {
            process: read("daemon.pid")?,
            companions: read("daemon-updater.pid").into_iter().collect(),
            restart: &["app-server", "daemon", "restart"],
        })
    }

    fn read_once(&self, agent: &Agent) -> Vec<ReadOnce> {
        let home = home(agent.env, agent.cwd);
        let profile = agent
            .arguments
            .value(&["-p", "--profile"])
            .map(|name| format!("{}.config.toml", name.display()));
        // It writes other keys there itself, such as `model` and `projects`.
        let config = |name: String| {
            let config = self
                .configs
                .get(&home.join(&name), |path| toml::from_slice(&fs::read(path).ok()?).ok());
            let parts = config.as_ref().map(|config| {
                ["model_provider", "model_providers", "mcp_servers"].map(|key| &config[key]).into()
            });
            ReadOnce::settings(home.join(name), parts)
        };
        // A refresh rewrites every token, and leaves the account.
        let auth = read_json(&home.join("auth.json"));
        let parts =
            auth.as_ref().map(|auth| vec![&auth["OPENAI_API_KEY"], &auth["tokens"]["account_id"]]);
        let is_dated = auth.as_ref().is_some_and(|auth| auth["tokens"].is_null());
        let login = ReadOnce {
            is_login: true,
            is_dated,
            ..ReadOnce::settings(home.join("auth.json"), parts)
        };
        ["config.toml".to_owned()].into_iter().chain(profile).map(config).chain([login]).collect()
    }

    fn advice(&self, agent: &Agent) -> Option<String> {
        let theirs = version_of(&self.daemon(agent)?.process.program()?.path)?;
        let ours = version_of(&agent.processes.last()?.program()?.path)?;
        let numbers = |version: &str| {
            version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>()
        };
        (numbers(&theirs) < numbers(&ours)).then(|| {
            format!("Codex's daemon runs {theirs}, and its agents {ours}; `codex app-server daemon update --from-cli` moves it, and ends its own updates until a plain `daemon update`")
        })
    }

    fn overrides(&self, agent: &Agent) -> Vec<Override> {
        super::files::dotenv_overrides(home(agent.env, agent.cwd).join(".env"))
    }

    fn folder_variables(&self) -> Vec<String> {
        vec![HOME.into()]
    }

    fn witness(&self, agent: &Agent) -> Option<PathBuf> {
        Some(home(agent.env, agent.cwd).join(INDEX))
    }
}
