//! Running `loop` and reading its reports. Command lines are split as a shell would split them.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::Ordering;

use serde_json::Value;

use super::process::{self, Signal};
use super::{Agent, PATIENCE, World, loop_program, wait_up_to};

impl World {
    pub fn loop_command(&self, line: &str) -> Command {
        let mut command = self.command(loop_program());
        command.args(shlex::split(line).expect("the quotes are balanced"));
        command
    }

    /// Starts a command in a process group of its own. Its output is kept in the sandbox, where
    /// the search for leaks finds it.
    pub fn background_command(&self, command: &mut Command) -> Running {
        self.background_through(command, |out, err| (out.into(), err.into()))
    }

    /// The same, with something between the command and the files for its stdout and stderr.
    pub fn background_through(
        &self,
        command: &mut Command,
        connect: impl FnOnce(File, File) -> (Stdio, Stdio),
    ) -> Running {
        let stem = self.folder("runs").join(self.runs.fetch_add(1, Ordering::Relaxed).to_string());
        let (out, err) = (stem.with_extension("out"), stem.with_extension("err"));
        let (stdout, stderr) = connect(File::create(&out).unwrap(), File::create(&err).unwrap());
        command.stdout(stdout).stderr(stderr);
        let line = format!("{:?}", command.get_args().collect::<Vec<_>>());
        Running { child: command.process_group(0).spawn().unwrap(), line, out, err }
    }

    pub fn background(&self, line: &str) -> Running {
        self.background_command(&mut self.loop_command(line))
    }

    #[track_caller]
    pub fn run_command(&self, command: &mut Command) -> Run {
        self.background_command(command).finish()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.background(line).finish()
    }

    /// Runs a command that must exit 0.
    #[track_caller]
    pub fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    /// Runs `restart` for a JSON report, and checks its exit code.
    #[track_caller]
    pub fn restart(&self, arguments: &str, code: i32) -> Run {
        self.run(&format!("restart --format json {arguments}")).exits(code)
    }

    /// Runs `refresh` for a JSON report, and checks its exit code.
    #[track_caller]
    pub fn refresh(&self, arguments: &str, code: i32) -> Run {
        self.run(&format!("refresh --json {arguments}")).exits(code)
    }

    /// The `sessionEnvironment` of `status`.
    #[track_caller]
    pub fn drift(&self) -> Value {
        self.ok("status --format json").json()["sessionEnvironment"].take()
    }

    /// The agent's row under `agents`.
    #[track_caller]
    pub fn entry(&self, agent: &Agent) -> Value {
        let agents = self.ok("status --json").json()["agents"].take();
        row_of(&serde_json::json!({"sessions": agents}), &agent.name)
    }

    /// The agent's row in `status`.
    #[track_caller]
    pub fn drift_of(&self, agent: &Agent) -> Value {
        row_of(&self.drift(), &agent.name)
    }
}

#[track_caller]
fn row_of(report: &Value, name: &str) -> Value {
    let row = report["sessions"].as_array().into_iter().flatten().find(|row| row["ref"] == name);
    let Some(row) = row else { panic!("no row for {name} in {report:#}") };
    row.clone()
}

/// A command that has been started. Dropping it kills it.
#[derive(Debug)]
pub struct Running {
    child: Child,
    line: String,
    out: PathBuf,
    err: PathBuf,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        process::signal(self.pid(), signal);
    }

    /// Signals its whole process group, as Ctrl-C does.
    pub fn signal_group(&self, signal: Signal) {
        let group = rustix::process::Pid::from_child(&self.child);
        let _ = rustix::process::kill_process_group(group, signal);
    }

    pub fn is_running(&self) -> bool {
        process::alive(self.pid())
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.out).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.err).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        let status = wait_up_to(3 * PATIENCE, || self.child.try_wait().unwrap());
        let (stdout, stderr) = (self.stdout(), self.stderr());
        let Some(status) = status else { panic!("{} hangs:\n{stdout}{stderr}", self.line) };
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        Run { line: self.line.clone(), code, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    line: String,
    /// The exit code, or minus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Both of its streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit code of {}:\n{}", self.line, self.text());
        self
    }

    #[track_caller]
    pub fn mentions(self, words: &str) -> Self {
        assert!(self.text().contains(words), "{} lacks {words:?}:\n{}", self.line, self.text());
        self
    }

    #[track_caller]
    pub fn omits(self, words: &str) -> Self {
        assert!(!self.text().contains(words), "{} holds {words:?}:\n{}", self.line, self.text());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(report) => report,
            Err(error) => panic!("{} gave no JSON ({error}):\n{}", self.line, self.text()),
        }
    }

    #[track_caller]
    pub fn row(&self, agent: &Agent) -> Value {
        row_of(&self.json(), &agent.name)
    }

    /// The outcomes of all rows, in alphabetical order. A skip comes with its reason.
    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        let report = self.json();
        let rows = report["sessions"].as_array().unwrap().iter();
        let describe = |row: &Value| match row["outcome"].as_str().unwrap() {
            "skipped" => format!("skipped: {}", row["reason"].as_str().unwrap()),
            outcome => outcome.to_owned(),
        };
        let mut all: Vec<_> = rows.map(describe).collect();
        all.sort();
        all
    }

    /// The agent's row has this outcome.
    #[track_caller]
    pub fn gives(self, agent: &Agent, outcome: &str) -> Self {
        assert_ne!(outcome, "skipped", "say why, with `skips`");
        let row = self.row(agent);
        assert_eq!(row["outcome"], outcome, "{row:#}");
        let went_well = ["restarted", "would-restart", "stopped", "asleep"].contains(&outcome);
        assert_eq!(row["reason"].is_null(), went_well, "{row:#}");
        self
    }

    /// The agent's step ended badly, with this outcome and for this reason.
    #[track_caller]
    pub fn ends(self, agent: &Agent, outcome: &str, reason: &str) -> Self {
        let row = self.row(agent);
        assert_eq!([&row["outcome"], &row["reason"]], [outcome, reason], "{row:#}");
        self
    }

    /// The agent was skipped, for this reason.
    #[track_caller]
    pub fn skips(self, agent: &Agent, reason: &str) -> Self {
        self.ends(agent, "skipped", reason)
    }
}
