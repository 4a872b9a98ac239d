//! What must hold after every roll. The facts come from tmux, `/proc` and the agents' own log.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::all_clear::Truth;
use crate::fleet::{BASH, Fleet, ZSH};
use crate::support::protocol::Entry;
use crate::support::{Agent, Event, PATIENCE, STATE, World, process, wait_up_to};

/// Panics with the last complaints unless a look soon finds none.
pub fn eventually(what: &str, complaints: impl Fn() -> Vec<String>) {
    if wait_up_to(PATIENCE, || complaints().is_empty()).is_none() {
        panic!("{what}: {:#?}", complaints());
    }
}

pub fn server_lives(fleet: &Fleet) {
    let answer = fleet.world.try_tmux(&["display-message", "-p", "#{pid}"]).stdout;
    let server = fleet.server.to_string();
    assert!(String::from_utf8_lossy(&answer).trim() == server, "the tmux server {server} died");
}

/// Each conversation has one process, in its own pane, and on `token` if one is given.
pub fn each_runs_once(fleet: &Fleet, token: Option<&String>) {
    let complaint = |agent: &Agent| {
        let flaw = match &fleet.world.copies(agent)[..] {
            [] => "is lost",
            [_, _, ..] => "runs more than once",
            [live] if live.pane != agent.pane => "is in another pane",
            [live] if token.is_some() && live.var("TOKEN").as_ref() != token => "is stale",
            [_] => return None,
        };
        Some(format!("{} {flaw}", agent.name))
    };
    eventually("conversations", || fleet.agents().filter_map(complaint).collect());
}

/// Waits until a roll that runs elsewhere has come to all but the agent that is busy.
pub fn all_are_rolled(fleet: &Fleet, by: &str, busy: Option<&Agent>) {
    let due = || fleet.agents().filter(|agent| busy.is_none_or(|it| it.id != agent.id));
    eventually(&format!("{by} left undone"), || {
        let down = due().filter(|agent| fleet.world.copies(agent).is_empty());
        let down: Vec<_> = down.map(|agent| format!("{} is down", agent.name)).collect();
        [down, Truth::now(fleet).stale(due())].concat()
    });
}

/// An agent whose pane was closed is signalled too, by tmux.
pub fn none_was_stopped(fleet: &Fleet, since: usize) {
    let is_stop = |entry: &&Entry| {
        entry.event == Event::Signalled && fleet.closed.iter().all(|it| it.id != entry.conversation)
    };
    let stop = fleet.world.with_log(|log| log[since..].iter().find(is_stop).cloned());
    assert!(stop.is_none(), "an agent was stopped for a key that is rejected: {stop:?}");
}

pub fn none_ever_ran_twice(fleet: &Fleet) {
    let known = |id: &str| fleet.agents().chain(&fleet.closed).any(|agent| agent.id == id);
    let entries = fleet.world.with_log(<[_]>::to_vec);
    for entry in entries {
        let overlapped = matches!(&entry.event, Event::Started(start) if start.overlapped);
        assert!(!overlapped, "two copies ran at once: {entry:?}");
        assert!(known(&entry.conversation), "a new conversation was begun: {entry:?}");
    }
}

pub fn no_value_leaked(fleet: &Fleet) {
    let tokens: Vec<_> = fleet.tokens.iter().map(String::as_str).collect();
    fleet.world.assert_no_leak(&tokens);
    let captures = fleet.agents().map(|agent| format!("capture-pane -p -J -S - -t {}", agent.pane));
    let screens = run_all(&fleet.world, captures);
    assert!(!tokens.iter().any(|token| screens.contains(token)), "a pane shows a value: {screens}");
}

/// The operator's tmux before a roll: one line for each pane, client, buffer, option and hook.
pub struct Baseline(BTreeSet<String>);

impl Baseline {
    /// `newcomer` is an agent that is yet to be started, in a pane that is there already.
    pub fn take(fleet: &Fleet, newcomer: Option<&Agent>) -> Self {
        let server_wide = [
            "list-panes -a -F '#{pane_id} in #{session_name}, dead=#{pane_dead}'",
            "list-clients -F 'client #{client_pid} of #{session_name}'",
            "list-buffers -F 'buffer #{buffer_name}'",
            "show-options -s",
            "show-options -gH",
            "show-options -gwH",
        ];
        let per_pane = fleet.agents().chain(newcomer).flat_map(|Agent { pane, .. }| {
            ["-pH", "-wH", "-H"].map(|scope| {
                format!(
                    "list-panes -t {pane} -F '={pane} {scope}' ; show-options {scope} -t {pane}"
                )
            })
        });
        let text = run_all(&fleet.world, server_wide.map(String::from).into_iter().chain(per_pane));
        let (mut lines, mut owner) = (BTreeSet::new(), "");
        // The tag is the one option that is meant to stay.
        for line in text.lines().filter(|line| !line.starts_with("@loop-session ")) {
            match line.strip_prefix('=') {
                Some(heading) => owner = heading,
                None => drop(lines.insert(format!("{owner} {line}").trim().to_owned())),
            }
        }
        Self(lines)
    }

    pub fn forget(&mut self, pane: &str) {
        self.0.retain(|line| !is_about(pane, line));
    }

    /// The operator has moved this pane. Its own options go with it, and all else about it is new.
    pub fn follow(&mut self, fleet: &Fleet, pane: &str) {
        let is_of_place = |line: &String| is_about(pane, line) && !line.contains(" -pH ");
        self.0.retain(|line| !is_of_place(line));
        self.0.extend(Self::take(fleet, None).0.into_iter().filter(is_of_place));
    }
}

fn is_about(pane: &str, line: &str) -> bool {
    line.split(' ').next() == Some(pane)
}

/// Runs tmux commands in one call.
fn run_all(world: &World, commands: impl Iterator<Item = String>) -> String {
    let words = shlex::split(&commands.collect::<Vec<_>>().join(" ; ")).unwrap();
    world.tmux(&words.iter().map(String::as_str).collect::<Vec<_>>())
}

pub fn nothing_is_left(fleet: &Fleet, before: &Baseline) {
    eventually("left behind", || {
        let now = Baseline::take(fleet, None);
        let gained = now.0.difference(&before.0).map(|line| format!("tmux gained {line}"));
        let lost = before.0.difference(&now.0).map(|line| format!("tmux lost {line}"));
        let on_disk = intents(&fleet.world).into_iter().chain(half_written(&fleet.world));
        gained.chain(lost).chain(on_disk).chain(strays(fleet)).collect()
    });
}

pub fn intents(world: &World) -> Vec<String> {
    let intent = |path| {
        let record: Value = serde_json::from_str(&world.read(path)).unwrap_or_default();
        let is_settled = record.is_object() && record["intent"].is_null();
        (!is_settled).then(|| format!("the intent of {}: {}", record["name"], record["intent"]))
    };
    world.records().into_iter().filter_map(intent).collect()
}

fn half_written(world: &World) -> Vec<String> {
    let records = world.records();
    let files = [world.find(&format!("{STATE}/*/sessions/*")), world.find("tmp/*")].concat();
    let others = files.iter().filter(|file| !records.contains(file));
    others.map(|file| format!("the file {}", file.display())).collect()
}

/// Every process but the server, the operator's own and the agents: launchers, clients, the gate's
/// shells, and copies of an agent that never became ready.
fn strays(fleet: &Fleet) -> Vec<String> {
    let world = &fleet.world;
    let agents: Vec<_> =
        fleet.agents().flat_map(|a| world.copies(a)).map(|live| live.pid).collect();
    let stray = |pid| {
        let line = process::command_line(pid).join(" ");
        let is_operators = process::parent(pid) == Some(fleet.server)
            && [&["sleep", "86400"], BASH, ZSH].iter().any(|command| command.join(" ") == line);
        let belongs = pid == fleet.server || agents.contains(&pid) || is_operators;
        (!belongs).then(|| format!("process {pid}: {line}"))
    };
    world.processes().into_iter().filter_map(stray).collect()
}
