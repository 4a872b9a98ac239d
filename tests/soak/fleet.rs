//! A world with one agent of every kind that `loop` manages.

use fastrand::Rng;

use crate::support::{Agent, OLD, World};

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    /// In the-loop's registry.
    Registered,
    /// By `loop start`.
    Started,
    /// Typed into an interactive shell, and adopted.
    UnderShell,
    /// Adopted as the process of a pane that closes when it exits.
    OwnPane,
}

const KINDS: [Kind; 4] = [Kind::Registered, Kind::Started, Kind::UnderShell, Kind::OwnPane];

pub struct Member {
    pub kind: Kind,
    pub agent: Agent,
}

pub struct Fleet {
    pub world: World,
    pub server: u32,
    pub members: Vec<Member>,
    /// Every value that was ever declared. The last is the current one.
    pub tokens: Vec<String>,
    /// The agents whose panes the operator closed.
    pub closed: Vec<Agent>,
}

impl Fleet {
    pub fn empty() -> Self {
        let world = World::bare();
        world.deploy("");
        world.configure("");
        let server = world.boot();
        // A storm needs two panes to switch between, and must not push a leak out of the log.
        world.tmux(&["split-window", "-d", "-t", "=operator:", "sleep", "86400"]);
        world.tmux(&["set-option", "-s", "message-limit", "1000000"]);
        Self { world, server, members: Vec::new(), tokens: vec![OLD.into()], closed: Vec::new() }
    }

    /// One of each kind, and one more.
    pub fn populate(&mut self, rng: &mut Rng) {
        for kind in KINDS.into_iter().chain(rng.choice(KINDS)) {
            self.add(kind, rng);
        }
    }

    pub fn add(&mut self, kind: Kind, rng: &mut Rng) {
        let (world, number) = (&self.world, self.members.len() + self.closed.len() + 1);
        // Names set the order of a roll, and so which kind is the canary.
        let name = format!("{}{number}", rng.lowercase());
        let agent = match kind {
            Kind::Registered => world.spawn(number, &[]),
            Kind::Started => world.started(&name, "-- claude"),
            Kind::UnderShell => world.adopted(&name, "claude --model opus"),
            Kind::OwnPane => {
                let (pane, _) = world.open(&name, &world.work(), &["claude", "--model", "opus"]);
                let agent = world.agent_in(&name, &pane);
                world.ok(&format!("adopt {pane} --name {name}"));
                agent
            }
        };
        self.members.push(Member { kind, agent });
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        self.members.iter().map(|member| &member.agent)
    }

    /// Makes up a value, which the search for leaks then knows.
    pub fn mint(&mut self, prefix: &str, rng: &mut Rng) -> String {
        let token = format!("{prefix}-{:016x}", rng.u64(..));
        self.tokens.push(token.clone());
        token
    }

    /// What someone who looks into a failure needs. It works without a server.
    pub fn describe(&self) -> String {
        let world = &self.world;
        let mut lines = Vec::new();
        for Member { kind, agent: Agent { name, id, pane, .. } } in &self.members {
            let screen = world.try_tmux(&["capture-pane", "-p", "-J", "-t", pane]).stdout;
            let screen = String::from_utf8_lossy(&screen);
            lines.push(format!("--- {name}, {kind:?}, in {pane} on {id}"));
            let mut shown: Vec<_> = screen.lines().filter(|line| !line.is_empty()).collect();
            shown.drain(..shown.len().saturating_sub(6));
            lines.extend(shown.iter().map(|line| format!("  | {line}")));
            world.with_log(|log| {
                let own: Vec<_> = log.iter().filter(|entry| entry.pane == *pane).collect();
                let last = &own[own.len().saturating_sub(6)..];
                lines.extend(last.iter().map(|entry| format!("  {} {:?}", entry.pid, entry.event)));
            });
        }
        lines.extend(crate::checks::intents(world));
        lines.join("\n")
    }
}
