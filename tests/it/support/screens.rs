//! Making a stand-in's pane show what a real agent's did.

use std::fs;

use super::{Agent, World, checkout, protocol, wait_for};

/// One of `fixtures/screens`.
pub fn capture(name: &str) -> String {
    fs::read_to_string(checkout().join("fixtures/screens").join(name)).unwrap()
}

/// What draws a capture with its cursor.
fn drawing(capture: &str) -> String {
    let (cursor, text) = capture.split_once('\n').unwrap();
    let cursor = match cursor.split_once(' ').map(|(_, y)| y.parse::<usize>().unwrap()) {
        Some(y) => format!("\x1b[{};3H\x1b[?25h", y + 1),
        None => "\x1b[?25l".into(),
    };
    format!("\x1b[H\x1b[2J{}\x1b[m{cursor}", text.trim_end().replace('\n', "\r\n"))
}

/// What draws the capture of this name, and then puts the name in the title.
fn titled_drawing(name: &str) -> String {
    format!("{}\x1b]2;{name}\x07", drawing(&capture(name)))
}

impl World {
    /// Gives the pane room for any capture.
    pub fn enlarge(&self, agent: &Agent) {
        self.tmux(&["resize-window", "-t", &agent.pane, "-x", "160", "-y", "60"]);
    }

    #[track_caller]
    pub fn draw(&self, agent: &Agent, capture: &str) {
        self.enlarge(agent);
        fs::write(self.show(&agent.pane, "#{pane_tty}"), titled_drawing(capture)).unwrap();
        wait_for("the screen", || self.show(&agent.pane, "#{pane_title}") == capture);
    }

    /// Every stand-in that starts later shows this capture.
    pub fn draw_at_start(&self, capture: &str) {
        self.write(self.home().join(protocol::SCREEN), titled_drawing(capture));
    }

    /// Makes the program of this name an agent that follows `table`, and shows its recorded
    /// screens. Later sessions have room for those.
    pub fn install_replica(&self, name: &str, table: &str) {
        self.write(self.home().join(protocol::REPLICAS).join(name).join("table.toml"), table);
        for file in checkout().join("fixtures/screens").join(name).read_dir().unwrap().flatten() {
            let capture = fs::read_to_string(file.path()).unwrap();
            self.add_screen(name, file.file_name().to_str().unwrap(), &capture);
        }
        if !self.bin().join(name).exists() {
            self.install_agent_as(name);
        }
        self.tmux(&["set-option", "-g", "default-size", "160x60"]);
    }

    pub fn add_screen(&self, replica: &str, name: &str, capture: &str) {
        self.write(self.home().join(protocol::REPLICAS).join(replica).join(name), drawing(capture));
    }

    /// Changes what Claude Code's pid file says.
    pub fn announce(&self, agent: &Agent, status: &str) {
        let file = format!("home/.claude/sessions/{}.json", self.live(agent).pid);
        let mut state: serde_json::Value = serde_json::from_str(&self.read(&file)).unwrap();
        state["status"] = status.into();
        self.write(file, state.to_string());
    }

    /// Waits until the prompt of a [`Habit::ShowsPrompt`](super::Habit) holds this text, unsent.
    #[track_caller]
    pub fn assert_drafts(&self, agent: &Agent, text: &str) {
        let (pane, prompt) = (self.live(agent).pane, format!("❯\u{a0}{text}"));
        let is_there = || self.screen(&pane).lines().any(|line| line.trim_end() == prompt);
        let shown = super::wait_up_to(super::PATIENCE, is_there);
        assert!(shown.is_some(), "no draft of {text:?}:\n{}", self.screen(&pane).trim_end());
        assert!(!self.inputs(agent).iter().any(|input| input.contains(text)), "it was sent");
    }
}
