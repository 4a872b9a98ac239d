//! A terminal for `loop`'s own output, which can be paused as Ctrl-S does.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pty_process::Size;
use pty_process::blocking::{self, Pts};
use rustix::termios::{Action, tcflow};

use crate::moment::Watched;
use crate::support::{PATIENCE, Running, World, wait_up_to};

/// A roll that has not been seen with its lock by now is taken to have given it up already.
const LOCKING: Duration = Duration::from_secs(1);

pub struct Terminal {
    device: Pts,
    copier: JoinHandle<()>,
}

impl Terminal {
    /// Starts `loop` on a new terminal. What that shows goes to the run's stdout.
    pub fn run(world: &World, line: &str) -> (Running, Self) {
        let (mut screen, device) = blocking::open().unwrap();
        // Wide, so that no sentence is wrapped.
        screen.resize(Size::new(50, 400)).unwrap();
        let stream = || Stdio::from(device.as_fd().try_clone_to_owned().unwrap());
        let mut copier = None;
        let mut command = world.loop_command(line);
        let running = world.background_through(command.env("TERM", "xterm"), |mut out: File, _| {
            // It ends with an error, when nobody has the terminal open any more.
            copier = Some(thread::spawn(move || drop(io::copy(&mut screen, &mut out))));
            (stream(), stream())
        });
        (running, Self { device, copier: copier.unwrap() })
    }

    /// Lasts until the roll lets go of its lock, which it must do with no help from its terminal.
    pub fn pause(&self, world: &World, watched: &Watched) {
        let lock = world.socket().with_added_extension("loop-roll.lock");
        let (began, mut has_locked) = (Instant::now(), false);
        tcflow(&self.device, Action::OOff).unwrap();
        let finished = wait_up_to(PATIENCE, || {
            let holder: serde_json::Value =
                serde_json::from_str(&world.read(&lock)).unwrap_or_default();
            let is_locked = holder["pid"] == watched.roll.pid();
            has_locked |= is_locked;
            !watched.roll.is_running() || (!is_locked && (has_locked || began.elapsed() > LOCKING))
        });
        tcflow(&self.device, Action::OOn).unwrap();
        assert!(finished.is_some(), "the roll stood still while its terminal was paused");
    }

    /// Waits until `loop` has ended, and all of its output has been copied.
    pub fn close(self) {
        drop(self.device);
        let ended = wait_up_to(3 * PATIENCE, || self.copier.is_finished());
        assert!(ended.is_some(), "the roll does not let go of its terminal");
    }
}
