//! One round: the operator's acts, a faulted roll, the `restart` that follows it, and the checks.

use std::path::PathBuf;
use std::time::Instant;

use fastrand::Rng;

use crate::act::{Act, Cue, Plan};
use crate::all_clear::{Truth, preceded_the_closing_look};
use crate::checks::{self, Baseline};
use crate::fault::{Fault, make_stubborn};
use crate::fleet::{Fleet, Kind, Member, ZSH};
use crate::moment::Pace;
use crate::operator::{Deed, When};
use crate::roll::{Ended, FaultedRoll};
use crate::support::protocol::{FATAL_PREFIX, REJECTED_PREFIX};
use crate::support::{Agent, Run, wait_for_eq};
use crate::tally::Played;
use crate::watcher::Watcher;
use crate::{errands, quitting, reboot, rights, typing};

const CATCH_UP: &str = "restart --stale --outdated --adopt";

pub struct Round<'r, 'a> {
    fleet: &'r mut Fleet<'a>,
    rng: Rng,
    pace: &'r Pace,
    /// What was run, for the report of a failure.
    story: &'r mut Vec<String>,
    deeds: Vec<Deed>,
    /// The kinds of the agents whose panes were closed.
    vacancies: Vec<Kind>,
    seen: Vec<&'static str>,
}

/// What was current as the faulted roll began.
struct Outset {
    token: String,
    program: PathBuf,
    /// How long the agents' log was.
    logged: usize,
}

impl<'r, 'a> Round<'r, 'a> {
    pub fn new(
        fleet: &'r mut Fleet<'a>,
        rng: Rng,
        pace: &'r Pace,
        story: &'r mut Vec<String>,
    ) -> Self {
        let (deeds, vacancies, seen) = Default::default();
        Self { fleet, rng, pace, story, deeds, vacancies, seen }
    }

    /// Panics if a promise is broken.
    pub fn play(mut self, faults: &[Fault], acts: &[Act]) -> Played {
        let fault = *self.rng.choice(faults).unwrap();
        let (fleet, rng) = (&mut *self.fleet, &mut self.rng);
        let victim = rng.choice(&fleet.members).unwrap().agent.clone();
        if fault == Fault::IgnoresTerm {
            make_stubborn(&fleet.world, &victim);
        }
        let token = fleet.mint(if fault == Fault::BadValue { FATAL_PREFIX } else { "good" }, rng);
        fleet.world.rotate(&token);
        let plans = Plan::draw(rng, acts, fault, &victim, fleet);
        self.deeds = plans.into_iter().map(|plan| Deed::prepare(plan, fleet, rng)).collect();
        let newcomer = self.deed(Act::StartByHand).map(|deed| deed.agent.clone());
        let mut baseline = Baseline::take(self.fleet, newcomer.as_ref());
        let mut roll = FaultedRoll::draw(&mut self.rng, fault, victim, &self.deeds, self.fleet);
        self.story.push(format!("{fault} at {:?}, on {}", roll.moment, roll.victim.name));

        let watcher = self.deed(Act::Watch).map(|_| Watcher::start(self.fleet, ""));
        self.act_before(&mut baseline);
        if fault == Fault::RejectedKey {
            let key = self.fleet.mint_other(REJECTED_PREFIX, &mut self.rng);
            self.fleet.world.declare(format!("TOKEN={token}\nANTHROPIC_API_KEY={key}\n"));
        }
        let (world, releases) = (&self.fleet.world, self.fleet.releases);
        let outset = Outset {
            token,
            program: releases.installed(world),
            logged: world.with_log(<[_]>::len),
        };
        let ended = roll.run(self.fleet, &mut self.deeds, self.pace);
        self.story.extend(self.deeds.iter().map(Deed::describe));
        self.tell(&roll.line, &ended.run);
        checks::server_lives(self.fleet);

        if fault == Fault::ClosePane {
            self.strike_off(&roll.victim, &mut baseline);
        }
        let quit =
            self.deed(Act::Quit).filter(|deed| deed.has_arrived).map(|deed| deed.agent.clone());
        quit.iter().for_each(|agent| self.strike_off(agent, &mut baseline));
        self.fleet.members.extend(newcomer.map(|agent| Member { kind: Kind::ByHand, agent }));
        self.check_faulted_roll(&roll, &ended, outset);
        if matches!(fault, Fault::BadValue | Fault::RejectedKey) {
            self.fleet.rotate(&mut self.rng);
        }
        self.recover(watcher, fault);
        if let Some(agent) = &quit {
            quitting::close_its_pane(&self.fleet.world, agent);
            self.seen.push("agents that stayed quit");
        }
        self.act_after();
        self.check_at_rest(baseline);
        self.refill();
        if self.deed(Act::Reboot).is_some() {
            reboot::reboot(self.fleet, &mut self.rng, self.story);
        }
        let acts = self.deeds.iter().map(|deed| (deed.act, deed.when)).collect();
        Played { fault, stage: ended.stage, acts, seen: self.seen }
    }

    fn deed(&self, act: Act) -> Option<&Deed> {
        self.deeds.iter().find(|deed| deed.act == act)
    }

    fn tell(&mut self, line: &str, run: &Run) {
        self.story.push(format!("$ loop {line}\n{}exit {}", run.text(), run.code));
    }

    fn act_before(&mut self, baseline: &mut Baseline) {
        for deed in self.deeds.iter_mut().filter(|deed| matches!(deed.cue, Cue::Before)) {
            deed.do_now(self.fleet);
        }
        for deed in self.deeds.iter().filter(|deed| matches!(deed.act, Act::Sleep | Act::Switch)) {
            self.fleet.set_aside(&deed.agent);
        }
        if let Some(agent) = self.deed(Act::ClosePane).map(|deed| deed.agent.clone()) {
            self.strike_off(&agent, baseline);
        }
        for shell in self.fleet.members.iter().filter_map(Member::shell) {
            self.seen.push(if shell.command == ZSH {
                "agents under zsh"
            } else {
                "agents under bash"
            });
            self.seen.extend(shell.slowness.map(|_| "agents under a slow prompt"));
        }
    }

    fn act_after(&mut self) {
        for Deed { act, agent, text, logged, .. } in &self.deeds {
            match act {
                Act::Sleep => errands::wake_by_key(&self.fleet.world, agent, text, *logged),
                Act::Switch => errands::switch_back(&self.fleet.world, agent, text),
                _ => {}
            }
        }
        self.fleet.members.append(&mut self.fleet.aside);
        if let Some(agent) = self.deed(Act::CloseTwo).map(|deed| deed.agent.clone()) {
            self.fleet.rotate(&mut self.rng);
            errands::close_two_panes(self.fleet, &agent);
        }
    }

    fn strike_off(&mut self, agent: &Agent, baseline: &mut Baseline) {
        baseline.forget(&agent.pane);
        self.vacancies.push(self.fleet.strike_off(agent));
    }

    fn check_faulted_roll(&mut self, roll: &FaultedRoll, ended: &Ended, outset: Outset) {
        let was_missable = |logged| !preceded_the_closing_look(&self.fleet.world, logged);
        if roll.fault == Fault::RejectedKey {
            checks::none_was_stopped(self.fleet, outset.logged);
        }
        let mut truth = Truth::now(self.fleet);
        if roll.fault == Fault::Rewrite && was_missable(ended.logged) {
            truth.tokens.push(outset.token.clone());
        }
        for deed in self.deeds.iter().filter(|deed| deed.when != When::Before) {
            truth.was_found_first &= deed.act != Act::StartByHand;
            match deed.act {
                Act::RotateAgain if was_missable(deed.logged) => {
                    truth.tokens.push(outset.token.clone());
                }
                Act::Upgrade if was_missable(deed.logged) => {
                    truth.programs.push(outset.program.clone());
                }
                Act::StartByHand if was_missable(deed.logged) => truth.found = None,
                _ => {}
            }
        }
        self.seen.push(verdict(truth.judge(&roll.line, &ended.run)));
        let code = ended.run.code;
        let is_excused = code == 1 && self.deeds.iter().any(|deed| deed.act.may_fail_a_roll());
        assert!(is_excused || roll.fault.exit_codes().contains(&code), "the roll gave {code}");
        typing::no_shell_ran_a_line(self.fleet);
        if !roll.fault.cuts_the_roll_off() {
            checks::each_runs_once(self.fleet, None);
        }
    }

    /// Mostly with no pause, so that a `restart` meets whatever a killed roll still has in flight.
    fn recover(&mut self, mut watcher: Option<Watcher>, fault: Fault) {
        let draft = self.deed(Act::LeaveDraft).map(|deed| (deed.agent.clone(), deed.text.clone()));
        let drafting = draft.as_ref().map(|(agent, _)| agent);
        if self.rng.u8(..4) == 0 {
            self.run_judged("status --check --outdated --adopt");
        }
        watcher.iter().for_each(|watcher| watcher.must_show_drift(self.fleet));
        if self.deed(Act::WatchAuto).is_some() {
            self.story.extend(watcher.take().map(Watcher::stop));
            let heir = Watcher::start(self.fleet, "--auto --adopt --outdated --settle 0");
            checks::all_are_rolled(self.fleet, "the watcher", drafting);
            self.story.push(format!("$ loop watch --auto\n{}", heir.stop()));
        }
        let background = self
            .deed(Act::Background)
            .map(|_| errands::refresh_in_background(self.fleet, drafting));
        if let Some((agent, text)) = &draft {
            if background.is_none() {
                self.run_judged(&format!("{CATCH_UP} --wait 0"));
            }
            checks::each_runs_once(self.fleet, None);
            if fault.cuts_the_roll_off() && typing::rescue_draft(&self.fleet.world, agent, text) {
                self.seen.push("drafts saved in a buffer after a kill");
            }
            typing::submit_draft(&self.fleet.world, agent, text);
            self.seen.push("drafts kept");
        }
        background.inspect(|&pid| errands::await_refresh(self.fleet, pid));
        let is_whole = self.rng.u8(..4) == 0;
        let began = Instant::now();
        let catch_up = if self.rng.bool() { "refresh" } else { CATCH_UP };
        let next = self.run_judged(if is_whole { "restart --all --adopt" } else { catch_up });
        // A message holds a roll up, and so does someone who has just typed.
        if is_whole && self.deed(Act::Send).is_none() && draft.is_none() {
            self.pace.learn(began.elapsed());
        }
        self.story.extend(watcher.map(Watcher::stop));
        checks::server_lives(self.fleet);
        assert_eq!(next.code, 0, "the exit code of the next restart");
    }

    fn run_judged(&mut self, line: &str) -> Run {
        let run = self.fleet.world.run(line);
        self.tell(line, &run);
        self.seen.push(verdict(Truth::now(self.fleet).judge(line, &run)));
        run
    }

    fn check_at_rest(&mut self, mut baseline: Baseline) {
        let fleet = &*self.fleet;
        typing::no_shell_ran_a_line(fleet);
        typing::agents_got_only_the_operators_lines(fleet);
        checks::each_runs_once(fleet, fleet.tokens.last());
        checks::none_ever_ran_twice(fleet);
        rights::none_are_wider(&fleet.world);
        quitting::none_came_back(fleet);
        if let Some(Deed { agent, .. }) = self.deed(Act::MovePane) {
            baseline.follow(fleet, &agent.pane);
        }
        checks::nothing_is_left(fleet, &baseline);
        checks::no_value_leaked(fleet);
        if let Some(Deed { agent, text, has_arrived, .. }) = self.deed(Act::Send) {
            typing::message_went_as_reported(&fleet.world, agent, text, *has_arrived);
            self.seen.push(if *has_arrived { "messages delivered" } else { "messages abandoned" });
        }
    }

    /// Leaves the fleet with the kinds that it began with.
    fn refill(&mut self) {
        for deed in &mut self.deeds {
            if deed.person.take().is_some() {
                let attached = || self.fleet.world.show(&deed.agent.pane, "#{session_attached}");
                wait_for_eq(attached, "0");
            }
        }
        if let Some(agent) = self.deed(Act::StartByHand).map(|deed| deed.agent.clone()) {
            self.fleet.world.tmux(&["kill-pane", "-t", &agent.pane]);
            self.fleet.strike_off(&agent);
        }
        for &kind in &self.vacancies {
            self.fleet.add(kind, &mut self.rng);
        }
    }
}

fn verdict(was_all_clear: bool) -> &'static str {
    if was_all_clear { "all-clears found true" } else { "runs that gave no all-clear" }
}
