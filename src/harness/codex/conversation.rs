//! Which conversation a Codex is on.
//!
//! Nothing links the process to it, so that is worked out from its open files, the pane's title and
//! when conversations began in its folder.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{BufRead, BufReader},
    path::Path,
};

use serde_json::Value;

use super::{
    places::{home, workspace},
    rollouts::{Meta, Rollout, Rollouts},
};
use crate::{
    argv::CommandLine,
    harness::{Agent, Cached, Doubt, Known, Spec},
    process::Invocation,
};

const INDEX: &str = "session_index.jsonl";
/// Codex cuts a title at 45 characters, of which a spinner takes two.
const SHORTEST_CUT_TITLE: usize = 40;

/// For each index, its conversations' latest names.
pub type Indexes = Cached<HashMap<String, String>>;

pub struct Search<'a> {
    pub codex: &'a Spec,
    pub rollouts: &'a Rollouts,
    pub indexes: &'a Indexes,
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

impl Search<'_> {
    pub fn find(
        &self,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        self.follow_moves(agent, self.conversation_in_folder(agent, known, recorded)?)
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
        let others =
            agent.table.invocations().filter(|other| !agent.processes.contains(&other.process));
        let neighbour = |Invocation { process, argv, cwd, .. }: &Invocation| {
            let arguments =
                self.codex.flags.parse(&CommandLine::of_process(argv, &self.codex.programs)?.args);
            let is_ancestor = agent
                .table
                .lineage(agent.processes.first()?.pid)
                .any(|stat| stat.process == *process);
            let shares = !is_ancestor
                && self.codex.flags.is_interactive(&arguments)
                && workspace(cwd.as_ref()?, &arguments) == folder;
            shares.then(|| self.codex.named_conversation(&arguments))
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
        agent.table.remember_all();
        let (home, folder) = (home(agent.env, agent.cwd), workspace(agent.cwd, agent.arguments));
        let rollouts = self.rollouts.under(&home);
        let started = agent.processes.first().ok_or(Doubt::NoConversation)?.started_at();
        let (known, is_registered) = match known {
            Known::Id(id) => (Some(id.to_owned()), false),
            Known::Registered(id) => (
                self.codex
                    .named_conversation(agent.arguments)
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

pub fn is_spinner(c: char) -> bool {
    ('\u{2800}'..='\u{28ff}').contains(&c)
}
