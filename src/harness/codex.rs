//! Codex, as of 0.177.3.
//!
//! Nothing links a Codex process to its conversation, so that is worked out from its open files,
//! the pane's title and when conversations began in its folder. Requests are made by a daemon that
//! every agent of one Codex home shares.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Activity, Agent, Arguments, CommandLine, Daemon, Doubt, Flags, Harness, Known, Opening,
    home_folder, read_json,
    rollouts::{Meta, Rollout, Rollouts},
    words,
};
use crate::{env::Environment, process::Process};

const HOME: &str = "CODEX_HOME";
const INDEX: &str = "session_index.jsonl";
/// Codex cuts a title at 45 characters, of which a spinner takes two.
const SHORTEST_CUT_TITLE: usize = 40;

pub struct Codex {
    programs: Vec<String>,
    flags: Flags,
    rollouts: Rollouts,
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
    let start = format!("{name} | ");
    let shown = title.split_once(" | ").map_or(title, |(shown, _)| shown);
    let uncut = shown.trim_end_matches(['.', '…']);
    let was_cut = title.chars().count() >= SHORTEST_CUT_TITLE && (uncut != shown || shown == title);
    title.starts_with(&start) || (was_cut && start.starts_with(uncut))
}

/// The latest name of each conversation.
fn thread_names(home: &Path) -> HashMap<String, String> {
    let index = fs::read(home.join(INDEX)).unwrap_or_default();
    let entry = |line| {
        let entry: Value = serde_json::from_slice(line).ok()?;
        Some((entry["id"].as_str()?.to_owned(), entry["thread_name"].as_str()?.to_owned()))
    };
    index.split(|&byte| byte == b'\n').filter_map(entry).collect()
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
            rights: words("--dangerously-bypass-approvals-and-sandbox --yolo --full-auto --approve-for-me -s --sandbox -a --ask-for-approval"),
            batch: words(
                "-h --help -V --version --cloud agents exec e review login logout mcp mcp-server plugin
                 app-server remote-control completion update doctor sandbox debug apply a queue archive
                 delete migrate-rollouts migrate-nfs-db unarchive cloud exec-server features help",
            ),
        };
        Self { programs: words("codex"), flags, rollouts: Rollouts::default() }
    }

    /// For each other Codex agent in this folder, the conversation that its command line names.
    fn neighbours(&self, agent: &Agent, folder: &Path) -> Vec<Option<String>> {
        let others = agent
            .table
            .command_lines()
            .iter()
            .filter(|(process, _)| !agent.processes.contains(process));
        let neighbour = |(process, argv): &(Process, Vec<OsString>)| {
            let arguments = self.flags.parse(&CommandLine::of_process(argv, &self.programs)?.args);
            let is_ancestor = agent
                .table
                .lineage(agent.processes.first()?.pid)
                .any(|stat| stat.process == *process);
            let shares = !is_ancestor
                && self.flags.is_interactive(&arguments)
                && workspace(&process.cwd()?, &arguments) == folder;
            shares.then(|| self.named_conversation(&arguments))
        };
        others.filter_map(neighbour).collect()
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

    fn conversation(&self, agent: &Agent, known: Known) -> Result<String, Doubt> {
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
        // A conversation that this process went to has been written since it started.
        let candidates: Vec<(&Rollout, &Meta)> = rollouts
            .iter()
            .filter(|rollout| {
                rollout.modified >= started || known.as_ref().is_some_and(|id| rollout.is_named(id))
            })
            .filter_map(|rollout| Some((rollout, rollout.meta()?)))
            .filter(|(_, meta)| meta.is_interactive && meta.cwd == folder)
            .collect();

        // Without a daemon, the agent holds its transcript open itself.
        let open: Vec<_> =
            agent.processes.iter().flat_map(|process| process.open_files()).collect();
        let names = thread_names(&home);
        let is_titled =
            |meta: &Meta| names.get(&meta.id).is_some_and(|name| title_shows(agent.title, name));
        let shown = only(candidates.iter().filter(|(rollout, _)| open.contains(&rollout.path)))
            .or_else(|| only(candidates.iter().filter(|(_, meta)| is_titled(meta))));
        if let Some((_, meta)) = shown {
            return Ok(meta.id.clone());
        }

        // What began before the known conversation is one that the agent has left.
        let known_since = candidates
            .iter()
            .find(|(_, meta)| Some(&meta.id) == known.as_ref())
            .map(|(_, meta)| meta.began);
        let since = started.max(known_since.unwrap_or(started));
        let mut later: Vec<_> = candidates
            .iter()
            .filter(|(_, meta)| meta.began >= since && Some(&meta.id) != known.as_ref())
            .collect();
        let neighbours =
            if later.is_empty() { Vec::new() } else { self.neighbours(agent, &folder) };
        later.retain(|(rollout, meta)| {
            let is_another_work_items = is_registered && rollout.marker().is_some();
            !is_another_work_items && !neighbours.contains(&Some(meta.id.clone()))
        });
        match later[..] {
            [] => known.ok_or(Doubt::NoConversation),
            [(_, meta)] if neighbours.is_empty() => Ok(meta.id.clone()),
            _ => Err(Doubt::Unsure),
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

    fn activity(&self, agent: &Agent, conversation: Option<&str>) -> Activity {
        // A turn that KILL cut short stays open in the file for ever, so only fresh writes count.
        let is_mid_turn = |(id, process): (&str, &Process)| {
            let rollouts = self.rollouts.under(&home(agent.env, agent.cwd));
            let own = rollouts.iter().find(|rollout| rollout.is_named(id));
            own.is_some_and(|rollout| {
                rollout.modified >= process.started_at() && rollout.is_mid_turn()
            })
        };
        let busy = agent.title.starts_with(is_spinner)
            || conversation.zip(agent.processes.first()).is_some_and(is_mid_turn);
        if busy { Activity::Busy } else { Activity::Idle }
    }

    fn daemon(&self, agent: &Agent) -> Option<Daemon> {
        if agent.arguments.find(&["--no-daemon", "--remote"]).is_some() {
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

    fn overridden(&self, agent: &Agent) -> Vec<(String, PathBuf)> {
        let file = home(agent.env, agent.cwd).join(".env");
        let declared = fs::read(&file)
            .ok()
            .and_then(|bytes| crate::env::parse(&bytes).ok())
            .unwrap_or_default();
        declared.values.names().map(|name| (name.to_owned(), file.clone())).collect()
    }

    fn folder_variables(&self) -> Vec<String> {
        vec![HOME.into()]
    }

    fn witness(&self, agent: &Agent) -> Option<PathBuf> {
        Some(home(agent.env, agent.cwd).join(INDEX))
    }
}
