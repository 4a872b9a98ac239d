//! Text that is meant for an agent: typing it, and checking where it went.
//!
//! Each text is a command that makes a file, so that a shell which runs it leaves a trace.

use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use crate::act::Act;
use crate::checks::eventually;
use crate::fleet::Fleet;
use crate::support::{Agent, Event, Sandbox, World, wait_for, wait_up_to};

/// Enough to last from an agent's stop until its successor starts.
const LINES_IN_A_BURST: usize = 6;
/// What the operator adds to a draft before submitting it.
const ENDING: &str = "-finished";
/// What the operator says to a stand-in to change its state.
const COMMANDS: [&str; 4] = ["/exit", "/mode plan", "/work", "/rest"];
/// After this long without a key, nobody counts as typing.
const STILL: Duration = Duration::from_secs(3);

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

/// Attaches a person's client to the agent's pane, and gives its terminal.
pub fn face(world: &World, agent: &Agent) -> Sandbox {
    let person = world.attach_person(&agent.pane);
    wait_for("the person's client", || world.show(&agent.pane, "#{session_attached}") == "1");
    // tmux counts attaching as a key, and a roll would keep away from someone who is typing.
    wait_for("the person to sit still", || {
        let last_key = world.show(&agent.pane, "#{session_activity}").parse().unwrap();
        let still = UNIX_EPOCH.elapsed().unwrap().saturating_sub(Duration::from_secs(last_key));
        thread::sleep(STILL.saturating_sub(still));
        still >= STILL
    });
    person
}

/// Returns once the person sees the keys, so that they are known to have reached tmux.
pub fn press(person: &Sandbox, keys: &str) {
    person.tmux(&["send-keys", "-l", keys]);
    wait_for("the keys to show", || person.tmux(&["capture-pane", "-p"]).contains(keys));
}

/// After a kill, pastes the draft from the buffer that it was saved in, unless it is in the prompt
/// too. Gives whether there was such a buffer.
pub fn rescue_draft(world: &World, agent: &Agent, draft: &str) -> bool {
    wait_for("the pane that caught keys to close", || {
        !world.tmux(&["list-windows", "-a", "-F", "#{window_name}"]).contains("loop-restarting")
    });
    let buffers = world.tmux(&["list-buffers", "-F", "#{buffer_name}"]);
    let Some(buffer) = buffers.lines().find(|name| name.starts_with("loop-typed-")) else {
        return false;
    };
    if wait_up_to(STILL, || is_in_prompt(world, agent, draft)).is_none() {
        world.tmux(&["paste-buffer", "-b", buffer, "-t", &agent.pane]);
    }
    world.tmux(&["delete-buffer", "-b", buffer]);
    true
}

fn is_in_prompt(world: &World, agent: &Agent, draft: &str) -> bool {
    world.tmux(&["capture-pane", "-p", "-t", &agent.pane]).contains(&format!("❯\u{a0}{draft}"))
}

pub fn await_draft(world: &World, agent: &Agent, draft: &str) {
    eventually("a draft", || {
        let is_shown = is_in_prompt(world, agent, draft);
        Vec::from_iter(
            (!is_shown).then(|| format!("{draft:?} is not in the prompt of {}", agent.name)),
        )
    });
}

/// Finishes the draft, of which the agent must have had all and sent nothing.
pub fn submit_draft(world: &World, agent: &Agent, draft: &str) {
    await_draft(world, agent, draft);
    let earlier = world.inputs(agent);
    assert!(!earlier.iter().any(|input| input == draft), "{draft:?} was sent");
    world.type_line(&agent.pane, ENDING);
    let message =
        wait_for("the draft's Enter", || world.inputs(agent).into_iter().nth(earlier.len()));
    assert_eq!(message, format!("{draft}{ENDING}"), "the draft of {}", agent.name);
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
            let is_known =
                COMMANDS.contains(&line) || fleet.lines.iter().any(|known| known == line);
            assert!(is_known, "an agent got what the operator never wrote: {entry:?}");
        }
    }
}
