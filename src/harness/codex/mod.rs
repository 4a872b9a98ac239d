//! Codex, as of 0.177.3.
//!
//! Nothing links a Codex process to its conversation, so that is worked out from its open files,
//! the pane's title and when conversations began in its folder. Requests are made by a daemon that
//! every agent of one Codex home shares.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Agent, Arguments, Cached, CommandLine, Daemon, Doubt, Flags, Harness, Known, Opening, Override,
    ReadOnce, Sign, base_name, home_folder, read_json,
    rollouts::{Meta, Rollout, Rollouts},
    screen::{self, Screen, Shown},
    version_of, words,
};
use crate::{
    env::Environment,
    process::{Invocation, Process},
};

const HOME: &str = "CODEX_HOME";
const INDEX: &str = "session_index.jsonl";
/// Codex cuts a title at 45 characters, of which a spinner takes two.
const SHORTEST_CUT_TITLE: usize = 40;

pub struct Codex {
    programs: Vec<String>,
    flags: Flags,
    rollouts: Rollouts,
    /// For each index, its conversations' latest names.
    indexes: Cached<HashMap<String, String>>,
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

/// Whether a title, `[spinner] NAME | folder`, shows this thread's name.
fn title_shows(title: &str, name: &str) -> bool {
    let title = title.trim_start_matches(is_spinner).trim_start();
    let shown = title.split_once(" | ").map_or(title, |(shown, _)| shown);
    let uncut = shown.trim_end_matches(['.', '…']);
    let was_cut = title.chars().count() >= SHORTEST_CUT_TITLE && (uncut != shown || shown == title);
    title.strip_prefix(name).is_some_and(|rest| rest.starts_with(" | "))
        || (was_cut && format!("{name} | ").starts_with(uncut))
}

fn read_index(path: &Path) -> Option<HashMap<String, String>> {
    let entry = |line: Vec<u8>| {
        let entry: Value = serde_json::from_slice(&line).ok()?;
        Some((entry["id"].as_str()?.to_owned(), entry["thread_name"].as_str()?.to_owned()))
    };
    let lines = BufReader::new(fs::File::open(path).ok()?).split(b'\n');
    Some(lines.map_while(Result::ok).filter_map(entry).collect())
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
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
            indexes: Cached::default(),
            configs: Cached::default(),
        }
    }

    /// The conversations whose latest name a title shows.
    fn titled(&self, home: &Path, title: &str) -> Vec<String> {
        let names = self.indexes.get(&home.join(INDEX), read_index).unwrap_or_default();
        names
            .iter()
            .filter(|(_, name)| title_shows(title, name))
            .map(|(id, _)| id.clone())
            .collect()
    }

    /// For each other Codex agent in this folder, the conversation that its command line names.
    fn neighbours(&self, agent: &Agent, folder: &Path) -> Vec<Option<String>> {
        let others = agent
            .table
            .invocations()
            .iter()
            .filter(|other| !agent.processes.contains(&other.process));
        let neighbour = |Invocation { process, argv, cwd }: &Invocation| {
            let arguments = self.flags.parse(&CommandLine::of_process(argv, &self.programs)?.args);
            let is_ancestor = agent
                .table
                .lineage(agent.processes.first()?.pid)
                .any(|stat| stat.process == *process);
            let shares = !is_ancestor
                && self.flags.is_interactive(&arguments)
                && workspace(cwd.as_ref()?, &arguments) == folder;
            shares.then(|| self.named_conversation(&arguments))
        };
        others.filter_map(neighbour).collect()
    }

    /// `/cd` goes on in a fork of the conversation, in the new folder.
    fn follow_moves(&self, agent: &Agent, mut id: String) -> Result<String, Doubt> {
        let rollouts = self.rollouts.under(&home(agent.env, agent.cwd));
        let started = agent.processes.first().ok_or(Doubt::NoConversation)?.started_at();
        for _ in 0..rollouts.len() {
            let Some((own, meta)) = rollouts
                .iter()
                .find(|rollout| rollout.is_named(&id))
                .and_then(|own| Some((own, own.meta()?)))
            else {
                break;
            };
            let later = rollouts
                .iter()
                .filter(|rollout| rollout.modified >= own.modified.max(started))
                .filter_map(Rollout::meta);
            let forks: Vec<_> = later
                .filter(|fork| {
                    fork.is_interactive
                        && fork.began >= started
                        && fork.forked_from.as_ref() == Some(&id)
                        && fork.cwd != meta.cwd
                })
                .collect();
            match forks[..] {
                [] => break,
                [fork] => id.clone_from(&fork.id),
                _ => return Err(Doubt::Unsure),
            }
        }
        Ok(id)
    }

    fn conversation_in_folder(
        &self,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        // Read now, since a roll asks again after it has stopped some of the neighbours.
        agent.table.invocations();
        let (home, folder) = (home(agent.env, agent.cwd), workspace(agent.cwd, agent.arguments));
        let rollouts = self.rollouts.under(&home);
        let started = agent.processes.first().ok_or(Doubt::NoConversation)?.started_at();
        let (known, is_registered) = match known {
            Known::Id(id) => (Some(id.to_owned()), false),
            Known::Registered(id) => (
                self.named_conversation(agent.arguments)
                    .or_else(|| Self::native_id(&rollouts, &folder, id)),
                true,
            ),
            Known::Nothing => (None, false),
        };
        let worktrees = agent.arguments.find(&["--worktree"]).map(|_| home.join("worktrees"));
        let is_here = |meta: &&Meta| {
            meta.is_interactive
                && worktrees
                    .as_ref()
                    .map_or(meta.cwd == folder, |worktrees| meta.cwd.starts_with(worktrees))
        };
        // A conversation that this process went to has nearly always been written since it started.
        let candidates: Vec<(&Rollout, &Meta)> = rollouts
            .iter()
            .filter(|rollout| {
                rollout.modified >= started || known.as_ref().is_some_and(|id| rollout.is_named(id))
            })
            .filter_map(|rollout| Some((rollout, rollout.meta().filter(is_here)?)))
            .collect();

        // Without a daemon, the agent holds its transcript open itself.
        let open: Vec<_> =
            agent.processes.iter().flat_map(|process| process.open_files()).collect();
        let titled = self.titled(&home, agent.title);
        let older = rollouts.iter().filter(|rollout| titled.iter().any(|id| rollout.is_named(id)));
        let shown = only(candidates.iter().filter(|(rollout, _)| open.contains(&rollout.path)))
            .or_else(|| only(candidates.iter().filter(|(_, meta)| titled.contains(&meta.id))))
            .map(|(_, meta)| *meta)
            .or_else(|| only(older.filter_map(|rollout| rollout.meta().filter(is_here))));
        if let Some(meta) = shown {
            return Ok(meta.id.clone());
        }

        // It has not moved on to one that began, or was last written, before the known one.
        let own = candidates.iter().find(|(_, meta)| Some(&meta.id) == known.as_ref());
        let is_later = |(rollout, meta): &&(&Rollout, &Meta)| {
            meta.began >= started
                && own.is_none_or(|(own_rollout, own)| {
                    meta.id != own.id
                        && meta.began >= own.began
                        && rollout.modified >= own_rollout.modified
                })
        };
        let mut later: Vec<_> = candidates.iter().filter(is_later).collect();
        let neighbours =
            if later.is_empty() { Vec::new() } else { self.neighbours(agent, &folder) };
        later.retain(|(rollout, meta)| {
            let is_anothers = recorded.contains(&meta.id)
                || neighbours.contains(&Some(meta.id.clone()))
                || (is_registered && rollout.marker().is_some());
            !is_anothers
        });
        match later[..] {
            [] => known.ok_or(Doubt::NoConversation),
            // Agents of other repositories keep their worktrees in the same place.
            [(_, meta)]
                if neighbours.is_empty()
                    && (worktrees.is_none()
                        || folder.iter().any(|part| {
                            meta.cwd.iter().skip(home.iter().count()).any(|own| own == part)
                        })) =>
            {
                Ok(meta.id.clone())
            }
            _ => Err(Doubt::Unsure),
        }
    }

    /// Codex's own id for a conversation that the-loop knows by `id`.
    fn native_id(rollouts: &[Rollout], folder: &Path, id: &str) -> Option<String> {
        if rollouts.iter().any(|rollout| rollout.is_named(id)) {
            return Some(id.to_owned());
        }
        let here = rollouts.iter().filter_map(|rollout| {
            Some((rollout, rollout.meta().filter(|meta| meta.cwd == folder)?))
        });
        only(here.filter(|(rollout, _)| rollout.marker().as_deref() == Some(id)))
            .map(|(_, meta)| meta.id.clone())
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
        self.follow_moves(agent, self.conversation_in_folder(agent, known, recorded)?)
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
            kept.find(&["-m", "--model"]).map(|flag| flag.name.clone()).zip(own.model())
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
