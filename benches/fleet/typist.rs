//! An operator at a real attached client, who times the echo of each key.

use std::io::{Read, Write};
use std::iter::Cycle;
use std::ops::RangeInclusive;
use std::process::Child;
use std::time::{Duration, Instant};

use pty_process::blocking::{Command, Pty, open};
use rustix::event::{PollFd, PollFlags, poll};

use crate::support::{PATIENCE, World, wait_for};

/// tmux draws none of these by itself, and a redraw shows only the key before.
const KEYS: RangeInclusive<char> = 'Ā'..='ž';

pub struct Typist {
    terminal: Pty,
    client: Child,
    keys: Cycle<RangeInclusive<char>>,
}

impl Typist {
    pub fn attach(world: &World) -> Self {
        let (pane, _) = world.open("typist", world.root(), &["stty raw -echo; exec cat"]);
        wait_for("cat to start", || world.show(&pane, "#{pane_current_command}") == "cat");
        let (terminal, far_end) = open().unwrap();
        terminal.resize(pty_process::Size::new(24, 80)).unwrap();
        let client = Command::new(world.bin().join("tmux"))
            .env_clear()
            .envs(world.env())
            .env("TERM", "xterm-256color")
            .current_dir(world.root())
            .arg("-S")
            .arg(world.socket())
            .args(["-u", "attach-session", "-t", "=typist"])
            .spawn(far_end)
            .unwrap();
        wait_for("the client to attach", || world.show(&pane, "#{session_attached}") == "1");
        let mut typist = Self { terminal, client, keys: KEYS.cycle() };
        // The first key also waits for the first drawing of the screen.
        typist.press();
        typist
    }

    /// Types one key, and waits until it has been through the pane and is drawn.
    pub fn press(&mut self) -> Duration {
        let key = self.keys.next().unwrap();
        let (start, mut drawn, mut chunk) = (Instant::now(), Vec::new(), [0; 4096]);
        self.terminal.write_all(format!("\r{key}").as_bytes()).unwrap();
        while !String::from_utf8_lossy(&drawn).contains(key) {
            let left = PATIENCE.checked_sub(start.elapsed()).expect("the key was never drawn");
            let mut terminal = [PollFd::new(&self.terminal, PollFlags::IN)];
            if poll(&mut terminal, Some(&left.try_into().unwrap())).unwrap() > 0 {
                let length = self.terminal.read(&mut chunk).unwrap();
                drawn.extend(&chunk[..length]);
            }
        }
        start.elapsed()
    }
}

impl Drop for Typist {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}
