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
use crate::support::protocol::FATAL_PREFIX;
use crate::support::{Agent, Run};
use crate::tally::Played;
use crate::typing;
use crate::watcher::Watcher;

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
        let outset = Outset { token, program: self.fleet.releases.installed(&self.fleet.world) };
        let ended = roll.run(self.fleet, &mut self.deeds, self.pace);
        self.story.extend(self.deeds.iter().map(Deed::describe));
        self.tell(&roll.line, &ended.run);
        checks::server_lives(self.fleet);

        if fault == Fault::ClosePane {
            self.strike_off(&roll.victim, &mut baseline);
        }
        self.fleet.members.extend(newcomer.map(|agent| Member { kind: Kind::ByHand, agent }));
        self.check_faulted_roll(&roll, &ended, outset);
        if fault == Fault::BadValue {
            let token = self.fleet.mint("good", &mut self.rng);
            self.fleet.world.rotate(&token);
        }
        self.recover(watcher);
        self.check_at_rest(baseline);
        self.refill();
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

    fn strike_off(&mut self, agent: &Agent, baseline: &mut Baseline) {
        baseline.forget(&agent.pane);
        self.vacancies.push(self.fleet.strike_off(agent));
    }

    fn check_faulted_roll(&mut self, roll: &FaultedRoll, ended: &Ended, outset: Outset) {
        let was_missable = |logged| !preceded_the_closing_look(&self.fleet.world, logged);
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
    fn recover(&mut self, mut watcher: Option<Watcher>) {
        let draft = self.deeds.iter_mut().find(|deed| deed.act == Act::LeaveDraft).map(|deed| {
            let is_in_sight =
                || typing::is_in_plain_sight(&self.fleet.world, &deed.agent, &deed.text);
            (deed.agent.clone(), deed.text.clone(), deed.has_arrived || is_in_sight())
        });
        if self.rng.u8(..4) == 0 {
            self.run_judged("status --check --outdated --adopt");
        }
        watcher.iter().for_each(|watcher| watcher.must_show_drift(self.fleet));
        if self.deed(Act::WatchAuto).is_some() {
            self.story.extend(watcher.take().map(Watcher::stop));
            let heir = Watcher::start(self.fleet, "--auto --adopt --outdated --settle 0");
            heir.must_finish_the_roll(self.fleet, draft.as_ref().map(|(agent, ..)| agent));
            self.story.push(format!("$ loop watch --auto\n{}", heir.stop()));
        }
        if let Some((agent, text, was_in_sight)) = draft {
            self.run_judged(&format!("{CATCH_UP} --wait 0"));
            checks::each_runs_once(self.fleet, None);
            let was_kept = typing::submit_draft(&self.fleet.world, &agent, &text);
            assert!(was_kept || !was_in_sight, "the draft of {} was lost", agent.name);
            self.seen.push(match was_kept {
                true => "drafts kept",
                false => "drafts typed at an agent that a roll had already come to, and dropped",
            });
        }
        let is_whole = self.rng.u8(..4) == 0;
        let began = Instant::now();
        let next = self.run_judged(if is_whole { "restart --all --adopt" } else { CATCH_UP });
        // A message holds a roll up.
        if is_whole && self.deed(Act::Send).is_none() {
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
