//! A real server in a sandbox.

use loop_tmux::control::{Connect, Connection, Facts, Frames, Server};

use crate::support::{Sandbox, process, wait_for, wait_for_eq};

pub struct Live {
    pub sandbox: Sandbox,
    pub server: Server,
    pub pid: u32,
}

impl Live {
    /// The server has one session, `operator`, whose pane is `%0`.
    pub fn start() -> Self {
        let sandbox = Sandbox::new();
        let pid = sandbox.start_server();
        Self { server: server_of(&sandbox), sandbox, pid }
    }

    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        self.sandbox.tmux(args)
    }

    pub async fn facts(&self) -> Facts {
        self.server.look(None).await.unwrap().expect("the server is running").facts
    }

    pub async fn connect(&self) -> (Connection, Frames) {
        self.server.connect(&self.facts().await, Connect::default()).await.unwrap()
    }

    pub fn sessions(&self) -> String {
        self.tmux(&["list-sessions", "-F", "#{session_name}"])
    }

    /// The processes of the control clients, which tmux stops listing before they have gone.
    pub fn control_clients(&self) -> Vec<u32> {
        let socket = self.sandbox.socket().display().to_string();
        let entries = std::fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_client = |line: Vec<String>| line.contains(&socket) && line.contains(&"-CC".into());
        pids.filter(|&pid| is_client(process::command_line(pid))).collect()
    }

    /// Waits until no client, session or held queue of ours is left, on the same server.
    #[track_caller]
    pub fn await_no_trace(&self) {
        // A hook runs only once the gate is open, and after the hooks that came before it.
        self.tmux(&["set-hook", "-g", "window-renamed", "set-option -g @hooks running"]);
        self.tmux(&["set-option", "-g", "@hooks", "held", ";", "rename-window", "-t", "%0", "x"]);
        wait_for_eq(|| self.tmux(&["show-options", "-gv", "@hooks"]), "running");
        wait_for("the control clients to end", || self.control_clients().is_empty());
        wait_for_eq(|| self.sessions(), "operator");
        assert_eq!(self.sandbox.server_pid(), Some(self.pid));
    }
}

pub fn server_of(sandbox: &Sandbox) -> Server {
    Server::new(sandbox.socket()).client_environment(sandbox.env().clone().into_iter().collect())
}
