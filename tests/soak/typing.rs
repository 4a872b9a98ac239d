//! Text that is meant for an agent: typing it, and checking where it went.
//!
//! Each text is a command that makes a file, so that a shell which runs it leaves a trace.

use crate::act::Act;
use crate::checks::eventually;
use crate::fleet::Fleet;
use crate::support::{Agent, Event, World, process, wait_for};

/// Enough to last from an agent's stop until its successor starts.
const LINES_IN_A_BURST: usize = 6;
/// What the operator adds to a draft before submitting it.
const ENDING: &str = "-finished";

pub fn new_line(fleet: &mut Fleet, act: Act) -> String {
    let line = format!("touch ~/ran-{act}-{}", fleet.lines.len());
    fleet.lines.push(line.clone());
    line
}

pub fn type_lines(world: &World, agent: &Agent, line: &str) {
    for _ in 0..LINES_IN_A_BURST {
        world.type_line(&agent.pane, line);
    }
}

/// A roll keeps a pane open with this option before it takes its last look at the agent. What is
/// typed after that look cannot be seen.
fn roll_has_come_to(agent: &Agent) -> [&str; 5] {
    ["show-options", "-pq", "-t", &agent.pane, "remain-on-exit"]
}

/// Whether the draft is in the prompt, and whether a roll has come to the pane, at one instant.
fn look(world: &World, agent: &Agent, draft: &str) -> (bool, bool) {
    let capture = ["capture-pane", "-p", "-t", &agent.pane, ";"];
    let text = world.tmux(&[capture, roll_has_come_to(agent)].concat());
    (text.contains(&format!("❯\u{a0}{draft}")), text.contains("remain-on-exit"))
}

/// Whether a roll that stops this agent from now on must have seen the draft.
pub fn is_in_plain_sight(world: &World, agent: &Agent, draft: &str) -> bool {
    look(world, agent, draft) == (true, false)
}

/// Gives whether it came into plain sight.
pub fn leave_draft(world: &World, agent: &Agent, draft: &str) -> bool {
    let reader = world.copies(agent).pop();
    let keys = ["send-keys", "-l", "-t", &agent.pane, draft, ";"];
    let is_late = !world.tmux(&[&keys[..], &roll_has_come_to(agent)].concat()).is_empty();
    let Some(reader) = reader.filter(|_| !is_late) else { return false };
    wait_for("the draft to show", || match look(world, agent, draft) {
        (_, true) => Some(false),
        (true, false) => Some(true),
        (false, false) => (!process::alive(reader.pid)).then_some(false),
    })
}

/// Finishes the draft, and gives whether the agent still had its beginning.
pub fn submit_draft(world: &World, agent: &Agent, draft: &str) -> bool {
    let earlier = world.inputs(agent).len();
    world.type_line(&agent.pane, ENDING);
    let message = wait_for("the draft's Enter", || world.inputs(agent).into_iter().nth(earlier));
    message == format!("{draft}{ENDING}")
}

/// What `send` delivered arrives once, and what it gave up on does not arrive.
pub fn message_went_as_reported(world: &World, agent: &Agent, text: &str, was_delivered: bool) {
    eventually("a message", || {
        let times = world.inputs(agent).iter().filter(|input| *input == text).count();
        let report = if was_delivered { "delivered" } else { "abandoned" };
        let complaint = format!("{text:?} was {report}, and {} got it {times} times", agent.name);
        Vec::from_iter((times != usize::from(was_delivered)).then_some(complaint))
    });
}

pub fn no_shell_ran_a_line(fleet: &Fleet) {
    let traces = fleet.world.find("home/ran-*");
    assert!(traces.is_empty(), "a shell ran what was meant for an agent: {traces:?}");
}

pub fn agents_got_only_the_operators_lines(fleet: &Fleet) {
    for entry in fleet.world.with_log(<[_]>::to_vec) {
        if let Event::Input(text) = &entry.event {
            let line = text.strip_suffix(ENDING).unwrap_or(text);
            let is_known = text == ENDING || fleet.lines.iter().any(|known| known == line);
            assert!(is_known, "an agent got what the operator never wrote: {entry:?}");
        }
    }
}
