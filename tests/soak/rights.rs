//! No agent comes back with more rights than it had. The agents' own log tells both.

use std::collections::HashMap;

use crate::support::{Agent, Event, World};

/// From the narrowest to the widest.
const MODES: [&str; 4] = ["plan", "default", "acceptEdits", "bypassPermissions"];

pub fn narrow(world: &World, agent: &Agent) {
    world.tell(agent, "/mode plan");
}

/// The widest mode that these arguments give. With none, a resume keeps the conversation's own.
fn mode_given(args: &[String]) -> Option<usize> {
    let words = Vec::from_iter(args.iter().flat_map(|word| word.split('=')));
    let named = words.windows(2).filter(|pair| pair[0] == "--permission-mode").map(|pair| pair[1]);
    let bypass = words.contains(&"--dangerously-skip-permissions").then_some("bypassPermissions");
    named.chain(bypass).map(width).max()
}

fn width(mode: &str) -> usize {
    MODES.iter().position(|known| *known == mode).unwrap_or_else(|| panic!("the mode {mode:?}"))
}

pub fn none_are_wider(world: &World) {
    let mut allowed = HashMap::new();
    for entry in world.with_log(<[_]>::to_vec) {
        match &entry.event {
            Event::Started(start) => {
                let given = mode_given(&start.args);
                let had = *allowed
                    .entry(entry.conversation.clone())
                    .or_insert(given.unwrap_or(width("default")));
                assert!(given <= Some(had), "it had {:?}, and came back as {entry:?}", MODES[had]);
            }
            Event::Input(text) => {
                allowed.extend(
                    text.strip_prefix("/mode ").map(|mode| (entry.conversation, width(mode))),
                );
            }
            _ => {}
        }
    }
}
