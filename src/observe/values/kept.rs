//! A project's own values, which a shared source must not replace.

use std::{cell::LazyCell, fs::File, io::Read, path::Path};

use super::{Sources, project};
use crate::{
    env::{Environment, MAX_SOURCE, Secret, is_name, parse},
    harness::{Agent, Harness},
    model::{Session, Settings},
    observe::find::{Located, SESSION_VARIABLE, command::find_program},
    store::{Keeper, Kept},
};

/// Lists the names handed over, which is how one that is later deleted from the source is known.
pub(super) const NAMES_VARIABLE: &str = "LOOP_ENV_NAMES";

/// The names that a process was handed by `loop`, or else those in its record.
pub fn handed_before(session: &Session, held: Option<&Environment>) -> Vec<String> {
    // A shell that was itself launched by `loop` passes its list on to whatever is typed into it.
    let own = held.filter(|held| {
        held.get(SESSION_VARIABLE).is_some_and(|name| name.expose() == session.name())
    });
    match own.and_then(|held| held.get(NAMES_VARIABLE)?.expose().to_str()) {
        Some(list) => list.split(',').filter(|name| is_name(name)).map(String::from).collect(),
        None => session.record.names.clone(),
    }
}

/// A process, or the place of one that is down.
pub struct Holder<'a> {
    pub folder: &'a Path,
    pub held: Option<&'a Environment>,
    /// What its placeholder keeps for it, if it is asleep.
    pub put_by: Option<&'a Environment>,
    /// Whether it is the process that the session's record describes.
    pub is_recorded: bool,
    pub agent: Option<(Agent<'a>, &'a Harness)>,
    /// Whether it gets a key even in place of its own login.
    pub replaces_login: bool,
}

/// The values of a folder's `.env`, unless that file is part of the source.
fn dotenv(session: &Session, folder: &Path) -> Option<Environment> {
    let path = Some(folder.join(".env")).filter(|path| path.is_file())?.canonicalize().ok()?;
    let mut files =
        session.source.iter().flat_map(|source| source.layers()).flat_map(|layer| layer.files());
    if files.any(|file| file.canonicalize().is_ok_and(|file| file == path)) {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_SOURCE as u64).read_to_end(&mut bytes).ok()?;
    Some(parse(&bytes).ok()?.values)
}

impl<'a> Holder<'a> {
    pub fn of(located: &'a Located) -> Self {
        let is_recorded = located.running().is_none_or(|running| {
            located.session.record.process == Some(running.job.root.process)
                || running.was_launched_as(located.name())
        });
        Self {
            folder: located.folder(),
            held: located.held(),
            put_by: located.life.placeholder().and_then(|it| it.env.as_ref()),
            is_recorded,
            agent: located.as_agent(),
            replaces_login: false,
        }
    }

    /// Asks the tools that it runs under about its folder, where their answer counts.
    pub async fn follow_tools(&self, settings: &Settings, session: &Session, sources: &Sources) {
        let declared = session.source.as_ref().and_then(|source| sources.declared(source));
        let kept = self.kept(session, sources);
        for tool in [Keeper::Mise, Keeper::Direnv] {
            let held = self.held.filter(|held| project::is_under(tool, held));
            let is_lacking = |name: &&str| {
                held.is_some_and(|held| held.get(name).is_none() && tool == Keeper::Direnv)
            };
            let lacking: Vec<_> = declared
                .iter()
                .flat_map(|it| it.values.names())
                .filter(is_lacking)
                .map(String::from)
                .collect();
            let keeps = declared.is_some() && kept.values().any(|keeper| *keeper == tool);
            // mise also says which version of the agent is pinned.
            if keeps || !lacking.is_empty() || (tool == Keeper::Mise && held.is_some()) {
                let env = self
                    .held
                    .or(self.put_by)
                    .cloned()
                    .unwrap_or_else(|| settings.recorded_environment(&session.record));
                sources
                    .tools
                    .ask(tool, self.folder, env, &Vec::from_iter(kept.keys()), lacking)
                    .await;
            }
        }
    }

    /// The `PATH` that mise now gives, if the agent's name runs another file on it.
    pub fn repinned_path(&self, sources: &Sources) -> Option<Secret> {
        let (agent, harness) =
            self.agent.filter(|(agent, _)| project::is_under(Keeper::Mise, agent.env))?;
        let path = sources.tools.value(Keeper::Mise, self.folder, "PATH")?;
        let runs = |env: &Environment| {
            find_program(harness.programs[0].as_ref(), self.folder, env)?.canonicalize().ok()
        };
        let pinned = runs(&Environment::from_iter([("PATH", path.expose())]))?;
        (pinned.iter().any(|part| part == "installs") && Some(pinned) != runs(agent.env))
            .then_some(path)
    }

    fn would_replace_login(&self, session: &Session, declared: &Environment) -> Vec<String> {
        if let Some((agent, harness)) = self.agent {
            return harness.would_replace_login(declared, &agent);
        }
        let Some((mut env, harness)) = self.put_by.cloned().zip(session.harness.as_ref()) else {
            return Vec::new();
        };
        env.overlay(&declared.only(|name| session.record.names.iter().any(|had| had == name)));
        harness.would_replace_login(declared, &Agent::next(self.folder, &env, &Default::default()))
    }

    /// The names that it keeps: those that it kept before, and those that now turn out to be its own.
    pub fn kept(&self, session: &Session, sources: &Sources) -> Kept {
        let record = &session.record;
        let mut kept = record.kept.clone();
        let has_moved = !self.is_recorded && self.folder != record.cwd.as_path();
        kept.retain(|_, keeper| *keeper == Keeper::Hand || !has_moved);
        let declared = session.source.as_ref().and_then(|source| sources.declared(source));
        if self.replaces_login || (self.agent.is_some() && declared.is_some()) {
            kept.retain(|_, keeper| *keeper != Keeper::Login);
        }
        if let Some(declared) = declared.filter(|_| !self.replaces_login) {
            kept.extend(
                self.would_replace_login(session, &declared.values)
                    .into_iter()
                    .map(|name| (name, Keeper::Login)),
            );
        }
        // the-loop's 20.x rule decides alone what its sessions hold.
        let Some((declared, held)) =
            declared.zip(self.held).filter(|_| session.passthrough().is_none())
        else {
            return kept;
        };
        let (by_direnv, by_file) = (
            LazyCell::new(|| project::direnv_state(held)),
            LazyCell::new(|| dotenv(session, self.folder).unwrap_or_default()),
        );
        // A name that once followed the source is a copy of it, wherever else it is written.
        let followed = LazyCell::new(|| {
            if self.is_recorded { handed_before(session, self.held) } else { Vec::new() }
        });
        for name in declared.values.differing(held).filter(|name| held.get(name).is_some()) {
            let gives = |values: &Environment| values.get(name) == held.get(name);
            let keeper = gives(&by_direnv[0])
                .then_some(Keeper::Direnv)
                .or_else(|| {
                    (sources.tools.value(Keeper::Mise, self.folder, name).as_ref()
                        == held.get(name))
                    .then_some(Keeper::Mise)
                })
                .or_else(|| gives(&by_file).then_some(Keeper::Dotenv));
            if let Some(keeper) = keeper.filter(|_| !followed.iter().any(|known| known == name)) {
                kept.entry(name.to_owned()).or_insert(keeper);
            }
        }
        for name in declared
            .values
            .names()
            .filter(|name| held.get(name).is_none() && project::is_under(Keeper::Direnv, held))
        {
            let was_unset =
                || by_direnv[1].get(name).is_some() || kept.get(name) == Some(&Keeper::Direnv);
            if sources.tools.unsets(self.folder, name).unwrap_or_else(was_unset) {
                kept.entry(name.to_owned()).or_insert(Keeper::Direnv);
            } else if kept.get(name) == Some(&Keeper::Direnv)
                && sources.tools.value(Keeper::Direnv, self.folder, name).is_none()
            {
                kept.remove(name);
            }
        }
        kept
    }

    /// What a kept name should be in the next process.
    pub fn value(
        &self,
        session: &Session,
        sources: &Sources,
        name: &str,
        keeper: Keeper,
    ) -> Option<Secret> {
        let held = || self.held.or(self.put_by)?.get(name).cloned();
        match keeper {
            Keeper::Direnv | Keeper::Mise => {
                sources.tools.value(keeper, self.folder, name).or_else(held)
            }
            Keeper::Dotenv => held()
                .filter(|_| session.switch == session.record.switch)
                .or_else(|| dotenv(session, self.folder)?.get(name).cloned()),
            Keeper::Hand => held(),
            Keeper::Login => None,
        }
    }
}
