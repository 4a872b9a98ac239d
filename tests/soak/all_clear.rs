//! Judging each all-clear of `loop`'s by `/proc`, at once and with no second try.

use std::fs;
use std::path::PathBuf;

use crate::fleet::{Fleet, Kind};
use crate::support::{Agent, Event, Run, World};

/// What an all-clear vouches for.
pub struct Truth<'a> {
    world: &'a World,
    /// The current one, and its predecessor if that may have been current at `loop`'s last look.
    pub tokens: Vec<String>,
    pub programs: Vec<PathBuf>,
    managed: Vec<&'a Agent>,
    /// The agent that was started by hand, if it was there at `loop`'s last look.
    pub found: Option<&'a Agent>,
    /// Whether it was there at the first look too, so that `--adopt` took it on.
    pub was_found_first: bool,
}

/// Whether a roll resumed an agent after the log had this length. Its closing look was later still.
pub fn preceded_the_closing_look(world: &World, logged: usize) -> bool {
    let is_resume = |event: &Event| matches!(event, Event::Started(start) if start.resumed);
    world.with_log(|log| log[logged..].iter().any(|entry| is_resume(&entry.event)))
}

impl<'a> Truth<'a> {
    /// For a run during which the operator changed nothing.
    pub fn now(fleet: &'a Fleet) -> Self {
        let agents = |by_hand| {
            let members = fleet.members.iter();
            members.filter(move |it| (it.kind == Kind::ByHand) == by_hand).map(|it| &it.agent)
        };
        Self {
            world: &fleet.world,
            tokens: Vec::from_iter(fleet.tokens.last().cloned()),
            programs: vec![fleet.releases.installed(&fleet.world)],
            managed: agents(false).collect(),
            found: agents(true).next(),
            was_found_first: true,
        }
    }

    /// Gives whether the run of `refresh`, `restart` or `status --check` gave an all-clear.
    pub fn judge(&self, line: &str, run: &Run) -> bool {
        let (text, managed) = (run.text(), || self.managed.iter().copied());
        let everyone = || managed().chain(self.found);
        let mut claims = Vec::new();
        let has = |flag| line.contains(flag) || line.starts_with("refresh");
        if run.code == 0 {
            let adopted = self.found.filter(|_| self.was_found_first && has("--adopt"));
            claims.push(("exit 0", self.stale(managed().chain(adopted))));
            if has("--outdated") {
                claims.push(("exit 0", self.outdated(managed().chain(adopted))));
            }
        }
        let [none_stale, none_outdated] =
            [". 0 sessions still hold a retired value.", ". 0 sessions are still outdated."];
        if text.contains(none_stale) {
            claims.push((&none_stale[2..], self.stale(everyone())));
        }
        if text.contains(none_outdated) {
            claims.push((&none_outdated[2..], self.outdated(everyone())));
        }
        for (claim, facts) in &claims {
            assert!(facts.is_empty(), "a false all-clear: `{line}` gave {claim:?}, but {facts:?}");
        }
        !claims.is_empty()
    }

    pub fn stale<'b>(&self, agents: impl Iterator<Item = &'b Agent>) -> Vec<String> {
        let is_stale = |agent: &&Agent| {
            let mut held = self.world.copies(agent).into_iter().filter_map(|it| it.var("TOKEN"));
            held.any(|token| !self.tokens.contains(&token))
        };
        agents.filter(is_stale).map(|agent| format!("{} is stale", agent.name)).collect()
    }

    fn outdated<'b>(&self, agents: impl Iterator<Item = &'b Agent>) -> Vec<String> {
        let is_outdated = |agent: &&Agent| {
            let copies = self.world.copies(agent).into_iter();
            let mut run = copies.flat_map(|live| fs::read_link(format!("/proc/{}/exe", live.pid)));
            run.any(|program| !self.programs.contains(&program))
        };
        agents.filter(is_outdated).map(|agent| format!("{} is outdated", agent.name)).collect()
    }
}
