//! The things that go wrong.

use std::fmt;
use std::io::Write;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use clap::ValueEnum;
use fastrand::Rng;

use crate::moment::Watched;
use crate::support::{Agent, Event, Habit, Signal, World, process, wait_for};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Fault {
    /// kill -9 of loop
    KillLoop,
    /// kill -9 of loop's tmux client
    KillClient,
    /// SIGINT to loop's process group
    CtrlC,
    /// SIGHUP to loop's process group
    Hangup,
    /// Thousands of notifications a second, until the roll ends
    Storm,
    /// A new value that kills every agent at its start
    BadValue,
    /// An agent that lives through TERM and HUP
    IgnoresTerm,
    /// The operator closes an agent's pane
    ClosePane,
    /// The env file is emptied and written again in place
    Rewrite,
    /// A new key that the provider rejects
    RejectedKey,
    /// The tmux server stands still, for up to 13 seconds
    Stall,
}

impl Fault {
    /// Whether an agent may be down until the next `restart`.
    pub fn cuts_the_roll_off(self) -> bool {
        matches!(self, Self::KillLoop | Self::KillClient)
    }

    /// What `loop` may exit with; a negative code is a signal. One that comes before `loop` has
    /// its handlers ends it, and a file that is read while it is empty is refused. One that is
    /// rewritten later leaves the fleet stale again.
    pub fn exit_codes(self) -> &'static [i32] {
        match self {
            Self::KillLoop => &[0, -9],
            Self::KillClient | Self::ClosePane => &[0, 1],
            Self::CtrlC => &[0, 130, -2],
            Self::Hangup => &[0, 129, -1],
            Self::Storm | Self::IgnoresTerm => &[0],
            Self::BadValue => &[1],
            Self::Rewrite | Self::Stall => &[0, 1, 2],
            Self::RejectedKey => &[2],
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.to_possible_value().unwrap().get_name())
    }
}

/// A stand-in reads its habits at its start, so this takes a restart of its own.
pub fn make_stubborn(world: &World, agent: &Agent) {
    world.set_habits(agent, &[Habit::IgnoresTerm]);
    world.ok(&format!("restart {}", agent.pane));
    let pid = world.live(agent).pid;
    world.set_habits(agent, &[]);
    process::signal(pid, Signal::TERM);
    wait_for("the agent to shrug TERM off", || {
        world.with_log(|log| log.iter().any(|it| it.pid == pid && it.event == Event::Signalled))
    });
}

/// Mostly brief, and now and then longer than `loop` waits for any reply.
pub fn draw_stall(rng: &mut Rng) -> Duration {
    Duration::from_millis(if rng.u8(..6) == 0 { 13_000 } else { rng.u64(50..1500) })
}

pub fn stall(server: u32, length: Duration) {
    process::signal(server, Signal::STOP);
    sleep(length);
    process::signal(server, Signal::CONT);
}

/// A client of the operator's, which switches between two panes as fast as it is told to.
pub struct Storm(Child);

impl Storm {
    /// It has no gate, so this is for a server at rest.
    pub fn gather(world: &World) -> Self {
        let mut tmux = world.tmux_command();
        tmux.args(["-C", "attach-session", "-E", "-f", "no-output", "-t", "=operator:"]);
        let client = tmux.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        wait_for("the storm's client", || world.show("=operator:", "#{session_attached}") == "1");
        Self(client)
    }

    pub fn rage(&mut self, watched: &Watched) {
        let input = self.0.stdin.as_mut().unwrap();
        let switch = b"select-pane -t =operator:.+\n";
        while watched.roll.is_running() && input.write_all(switch).is_ok() {
            sleep(Duration::from_micros(200));
        }
    }
}

impl Drop for Storm {
    fn drop(&mut self) {
        // This closes its input first, which detaches it.
        let _ = self.0.wait();
    }
}
