//! A world with one agent of every kind that `loop` manages.

use fastrand::Rng;

use crate::releases::Releases;
use crate::support::{Agent, CONFIG, ENV_FILE, Habit, OLD, World};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// In the-loop's registry.
    Registered,
    /// By `loop start`.
    Started,
    /// Typed into an interactive shell, and adopted.
    UnderShell(Shell),
    /// Adopted as the process of a pane that closes when it exits.
    OwnPane,
    /// Typed into a shell in this round, and left for `loop` to find.
    ByHand,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shell {
    pub command: &'static [&'static str],
    /// A line that makes its prompt slow.
    pub slowness: Option<&'static str>,
}

pub const BASH: &[&str] = &["bash", "--norc", "-i"];
pub const ZSH: &[&str] = &["zsh", "-f"];

impl Shell {
    pub fn draw(rng: &mut Rng) -> Self {
        let (command, slowness) = match rng.u8(..7) {
            0 | 1 => (BASH, None),
            2 | 3 => (ZSH, None),
            4 => (BASH, Some("PROMPT_COMMAND='sleep 0.2'")),
            5 => (BASH, Some("PS1='$(sleep 0.2)> '")),
            _ => (ZSH, Some("precmd() { sleep 0.2 }")),
        };
        Self { command, slowness }
    }

    pub fn line_for(self, agent: &str) -> String {
        self.slowness.map_or(agent.into(), |slowness| format!("{slowness}; {agent}"))
    }
}

pub struct Member {
    pub kind: Kind,
    pub agent: Agent,
}

impl Member {
    pub fn shell(&self) -> Option<Shell> {
        match self.kind {
            Kind::UnderShell(shell) => Some(shell),
            _ => None,
        }
    }
}

pub struct Fleet<'a> {
    pub world: World,
    pub releases: &'a Releases,
    pub server: u32,
    pub members: Vec<Member>,
    /// Every value that was ever declared. The last is the current one.
    pub tokens: Vec<String>,
    /// Every line that the operator has meant for an agent.
    pub lines: Vec<String>,
    /// The agents that the operator has quit, or whose panes were closed.
    pub closed: Vec<Agent>,
    /// Whether any of those ended on the present server.
    pub has_lost_one: bool,
    /// Those that are asleep or on another source, of which a roll promises other things.
    pub aside: Vec<Member>,
}

pub fn boot(world: &World) -> u32 {
    let server = world.boot();
    // A storm needs two panes to switch between, and must not push a leak out of the log.
    world.tmux(&["split-window", "-d", "-t", "=operator:", "sleep", "86400"]);
    world.tmux(&["set-option", "-s", "message-limit", "1000000"]);
    server
}

impl<'a> Fleet<'a> {
    pub fn empty(releases: &'a Releases) -> Self {
        let world = World::bare();
        world.deploy("");
        // In the config, so that the watcher's rolls are quick too.
        let source = world.text_path(ENV_FILE);
        world.write(CONFIG, format!("env_file = {source:?}\n[restart]\nprobe = 0.05\ngrace = 0.3"));
        world.set_common_habits(&[Habit::ShowsPrompt]);
        releases.upgrade(&world);
        let (server, tokens) = (boot(&world), vec![OLD.into()]);
        let (members, lines, closed, has_lost_one, aside) = Default::default();
        Self { world, releases, server, members, tokens, lines, closed, has_lost_one, aside }
    }

    /// One of each managed kind, and a second under a shell, where most can go wrong.
    pub fn populate(&mut self, rng: &mut Rng) {
        let shells = [(); 2].map(|()| Kind::UnderShell(Shell::draw(rng)));
        for kind in [Kind::Registered, Kind::Started, Kind::OwnPane].into_iter().chain(shells) {
            self.add(kind, rng);
        }
    }

    /// Names set the order of a roll, and so which kind is the canary.
    pub fn new_name(&self, rng: &mut Rng) -> String {
        format!("{}{}", rng.lowercase(), self.next_number())
    }

    fn next_number(&self) -> usize {
        self.members.len() + self.closed.len() + 1
    }

    pub fn add(&mut self, kind: Kind, rng: &mut Rng) {
        let (world, name) = (&self.world, self.new_name(rng));
        let adopt = |agent: Agent| {
            world.ok(&format!("adopt {} --name {name}", agent.pane));
            agent
        };
        let agent = match kind {
            Kind::Registered => world.spawn(self.next_number(), &[]),
            Kind::Started => world.started(&name, "-- claude"),
            Kind::UnderShell(shell) => {
                let line = shell.line_for("claude --model opus --permission-mode acceptEdits");
                adopt(world.by_hand_in(&name, &world.work(), shell.command, &line))
            }
            Kind::OwnPane => {
                let (pane, _) =
                    world.open(&name, &world.work(), &["claude", "--dangerously-skip-permissions"]);
                adopt(world.agent_in(&name, &pane))
            }
            Kind::ByHand => unreachable!("only the operator's act starts one"),
        };
        self.members.push(Member { kind, agent });
    }

    /// Takes note that an agent was quit, or its pane closed.
    pub fn strike_off(&mut self, agent: &Agent) -> Kind {
        self.closed.push(agent.clone());
        self.has_lost_one = true;
        self.take(agent).kind
    }

    pub fn set_aside(&mut self, agent: &Agent) {
        let member = self.take(agent);
        self.aside.push(member);
    }

    fn take(&mut self, agent: &Agent) -> Member {
        let at = self.agents().position(|member| member.id == agent.id).unwrap();
        self.members.remove(at)
    }

    pub fn session_of(&self, agent: &Agent) -> String {
        self.world.show(&agent.pane, "#{session_name}")
    }

    /// Declares a value that does no harm.
    pub fn rotate(&mut self, rng: &mut Rng) {
        let token = self.mint("good", rng);
        self.world.rotate(&token);
    }

    /// Makes up a value that is never the current one.
    pub fn mint_other(&mut self, prefix: &str, rng: &mut Rng) -> String {
        let token = self.mint(prefix, rng);
        self.tokens.rotate_right(1);
        token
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
        for Member { kind, agent: Agent { name, id, pane, .. } } in
            self.members.iter().chain(&self.aside)
        {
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
