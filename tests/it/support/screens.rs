//! Making a stand-in's pane show what a real agent's did.

use std::fs;

use super::{Agent, World, checkout, protocol, wait_for};

/// What draws one of `fixtures/screens`with its cursor, and then puts its name in the title.
fn drawing(capture: &str) -> String {
    let file = fs::read_to_string(checkout().join("fixtures/screens").join(capture)).unwrap();
    let (cursor, text) = file.split_once('\n').unwrap();
    let cursor = match cursor.split_once(' ').map(|(_, y)| y.parse::<usize>().unwrap()) {
        Some(y) => format!("\x1b[{};3H\x1b[?25h", y + 1),
        None => "\x1b[?25l".into(),
    };
    format!(
        "\x1b[H\x1b[2J{}\x1b[m{cursor}\x1b]2;{capture}\x07",
        text.trim_end().replace('\n', "\r\n")
    )
}

impl World {
    /// Gives the pane room for any capture.
    pub fn enlarge(&self, agent: &Agent) {
        self.tmux(&["resize-window", "-t", &agent.pane, "-x", "160", "-y", "60"]);
    }

    #[track_caller]
    pub fn draw(&self, agent: &Agent, capture: &str) {
        self.enlarge(agent);
        fs::write(self.show(&agent.pane, "#{pane_tty}"), drawing(capture)).unwrap();
        wait_for("the screen", || self.show(&agent.pane, "#{pane_title}") == capture);
    }

    /// Every stand-in that starts later shows this capture.
    pub fn draw_at_start(&self, capture: &str) {
        self.write(self.home().join(protocol::SCREEN), drawing(capture));
    }

    /// Changes what Claude Code's pid file says.
    pub fn announce(&self, agent: &Agent, status: &str) {
        let file = format!("home/.claude/sessions/{}.json", self.live(agent).pid);
        let mut state: serde_json::Value = serde_json::from_str(&self.read(&file)).unwrap();
        state["status"] = status.into();
        self.write(file, state.to_string());
    }
}
