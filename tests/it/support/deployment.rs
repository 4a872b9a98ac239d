//! A the-loop deployment in a world's home, with sessions laid out as the-loop lays them out.

use std::path::Path;

use serde_json::{Value, json};

use super::{Agent, ENV_FILE, Habit, World};

pub const DEPLOYMENT_CONFIG: &str = "home/.the-loop/cli-config.yaml";
pub const REGISTRY: &str = "home/.the-loop/local";

impl World {
    /// Writes the deployment's config, with a short probe window. `more` follows `env.file`, so
    /// its lines are keys of `env` if they are indented.
    pub fn deploy(&self, more: &str) {
        let env = format!("env:\n  file: {}\n{more}", self.text_path(ENV_FILE));
        let service = "service: {enabled: false, autoStart: false}";
        let routing = "routing: {tmux: {resumeProbeSeconds: 0.3}}";
        self.write(DEPLOYMENT_CONFIG, format!("{env}\n{service}\n{routing}\n"));
        self.folder(REGISTRY);
    }

    /// Registers a work item and starts nothing. `changes` replaces fields of its session.
    pub fn register(&self, number: usize, changes: Value) -> Agent {
        let (name, id) = (format!("github:acme/shop#{number}"), uuid::Uuid::new_v4().to_string());
        let mut session = json!({
            "harness": "claude",
            "harnessSessionId": id,
            "harnessArgs": ["--model", "opus"],
            "cwd": self.work(),
            "status": "active",
            "tmuxTarget": tmux_target(&name),
            "createdAt": "2026-03-02T09:00:00Z",
            "lastEventAt": null,
            "recentDeliveries": [],
        });
        session.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let record = json!({"version": 2, "workItem": name, "sessions": {&name: session}});
        self.write(format!("{REGISTRY}/github-acme-shop-{number}.json"), record.to_string());
        Agent { name, id, ..Agent::default() }
    }

    /// Starts Claude Code's stand-in for a registered session, and does not wait for it.
    pub fn launch(&self, agent: Agent, session: &str, cwd: &Path) -> Agent {
        let command = ["claude", "--session-id", &agent.id, "--model", "opus", "fix the build"];
        let (pane, pid) = self.open(session, cwd, &command);
        self.tmux(&["set-option", "-w", "-t", &pane, "remain-on-exit", "on"]);
        Agent { pane, pid, ..agent }
    }

    /// A registered session whose agent is ready.
    #[track_caller]
    pub fn spawn(&self, number: usize, habits: &[Habit]) -> Agent {
        self.spawn_with(number, habits, json!({}))
    }

    #[track_caller]
    pub fn spawn_with(&self, number: usize, habits: &[Habit], changes: Value) -> Agent {
        let cwd = changes["cwd"].as_str().map_or_else(|| self.work(), Into::into);
        let agent = self.register(number, changes);
        self.set_habits(&agent, habits);
        let session = tmux_target(&agent.name);
        let agent = self.launch(agent, &session, &cwd);
        self.live(&agent);
        agent
    }

    /// Ready agents for the work items 1 to `size`.
    #[track_caller]
    pub fn fleet_of(&self, size: usize) -> Vec<Agent> {
        let launch = |number| {
            let agent = self.register(number, json!({}));
            let session = tmux_target(&agent.name);
            self.launch(agent, &session, &self.work())
        };
        let fleet: Vec<_> = (1..=size).map(launch).collect();
        for agent in &fleet {
            self.live(agent);
        }
        fleet
    }

    #[track_caller]
    pub fn fleet<const SIZE: usize>(&self) -> [Agent; SIZE] {
        self.fleet_of(SIZE).try_into().unwrap()
    }
}

/// The tmux session that the-loop gives a ref.
pub fn tmux_target(reference: &str) -> String {
    format!("loop-{}", reference.replace([':', '/', '#'], "-"))
}
