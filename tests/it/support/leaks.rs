//! The search for values in every place where one could be left.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use super::{SECRETS, World, process};

/// Somewhere that a value must not be.
#[derive(Debug)]
pub struct Place {
    pub name: String,
    pub text: String,
}

impl World {
    /// Every file outside [`SECRETS`] (the output of each run is one), every command line, and
    /// what a running tmux server remembers, less the environments that it was born with.
    pub fn places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        self.collect_files(self.root(), &mut places);
        let mut add = |name: &str, text| places.push(Place { name: name.to_owned(), text });
        let lines = self.processes().into_iter().map(|pid| process::command_line(pid).join(" "));
        add("command lines", lines.collect::<Vec<_>>().join("\n"));
        if self.server_pid().is_some() {
            let format = "#{pane_start_command} #{pane_title} #{window_name}";
            add("tmux's panes", self.tmux(&["list-panes", "-a", "-F", format]));
            add("tmux's options", self.tmux(&["show-options", "-g"]));
            add("tmux's buffers", self.tmux(&["list-buffers"]));
            add("tmux's log", self.message_log());
        }
        places
    }

    /// The names of the places that hold any of these values.
    pub fn leaks(&self, values: &[&str]) -> Vec<String> {
        let leaking = |place: &Place| values.iter().any(|value| place.text.contains(value));
        self.places().into_iter().filter(leaking).map(|place| place.name).collect()
    }

    #[track_caller]
    pub fn assert_no_leak(&self, values: &[&str]) {
        let leaks = self.leaks(values);
        assert!(leaks.is_empty(), "a value is in {leaks:?}");
    }

    /// `show-messages`, which some versions give only to an attached client. This attaches without
    /// a gate, so it is for a server that is at rest.
    pub fn message_log(&self) -> String {
        let mut tmux = self.tmux_command();
        tmux.args(["-C", "attach-session", "-E", ";", "show-messages", ";", "detach-client"]);
        let mut client = tmux.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut log = Vec::new();
        client.stdout.take().unwrap().read_to_end(&mut log).unwrap();
        client.wait().unwrap();
        String::from_utf8_lossy(&log).into_owned()
    }

    fn collect_files(&self, folder: &Path, places: &mut Vec<Place>) {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_dir() && path != self.path(SECRETS) {
                self.collect_files(&path, places);
            } else if kind.is_file() {
                let name = path.strip_prefix(self.root()).unwrap().display().to_string();
                let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into();
                places.push(Place { name, text });
            }
        }
    }
}
