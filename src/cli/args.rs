//! The command line as it is typed. Help, the man page and completions all come from here.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};

use super::{adopt, completions, doctor, env, events, replay, restart, send, start, status, watch};

/// Restart the coding agents in tmux on rotated credentials, without losing a conversation
#[derive(Parser)]
#[command(name = "loop", version, max_term_width = 80, after_help = example("loop adopt --all --env-file ~/.agents.env\n  loop restart --stale"))]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The config: loop's if it ends in .toml, and otherwise the-loop's cli-config.yaml
    #[arg(short, long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Take values from this env file; repeat it to layer files, later ones winning
    #[arg(long, global = true, value_name = "FILE")]
    pub env_file: Vec<PathBuf>,
    /// Take values from what this shell command prints
    #[arg(long, global = true, value_name = "CMD")]
    pub env_command: Option<String>,
    /// The path of the tmux server's socket
    #[arg(short = 'S', long, global = true, value_name = "PATH")]
    pub socket: Option<PathBuf>,
    /// The name of the tmux server's socket
    #[arg(short = 'L', long, global = true, value_name = "NAME")]
    pub socket_name: Option<PathBuf>,
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
    /// Record the control connection, without values or pane text
    #[arg(long, global = true, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Trace to stderr; repeat for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// Read the-loop's session records from this folder
    #[arg(long, global = true, value_name = "DIR")]
    pub registry_dir: Option<PathBuf>,
    /// Accepted as the-loop accepts it, and not used
    #[arg(long, global = true, value_name = "DIR", hide = true)]
    pub portable_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show which sessions still run on old values
    #[command(after_help = example("loop status --check"))]
    Status(status::Args),
    /// Restart sessions in their panes, on the source's current values
    #[command(after_help = example("loop restart --stale --verify 'gh auth status'"))]
    Restart(restart::Args),
    /// Take on agents that were started by hand, without touching them
    #[command(after_help = example("loop adopt --all --env-file ~/.agents.env"))]
    Adopt(adopt::Args),
    /// Start a new session, or resume one that is down
    #[command(after_help = example("loop start api --env-file .env -- claude --model sonnet"))]
    Start(start::StartArgs),
    /// Stop sessions; `start` resumes them
    #[command(after_help = example("loop stop api"))]
    Stop(start::StopArgs),
    /// Paste a message into an agent and submit it
    #[command(after_help = example("loop send api --id build-41 'The build is green; open the pull request.'"))]
    Send(send::Args),
    /// Keep drift in tmux's status line, as #{@loop-status}
    #[command(after_help = example("loop watch --auto --detach"))]
    Watch(watch::Args),
    /// Show the names, fingerprints and warnings of the source
    #[command(after_help = example("loop env --env-file ~/.agents.env"))]
    Env,
    /// Run a command on the source's current values
    #[command(after_help = example("loop exec -- gh auth status"))]
    Exec(env::ExecArgs),
    /// Print the event log
    #[command(after_help = example("loop events --follow"))]
    Events(events::Args),
    /// Look for what makes rotations go wrong
    #[command(after_help = example("loop doctor --fix"))]
    Doctor(doctor::Args),
    /// Decode a recording made with --record
    #[command(after_help = example("loop replay roll.jsonl"))]
    Replay(replay::Args),
    /// Print a completion script for a shell
    #[command(after_help = example("source <(loop completions bash)"))]
    Completions(completions::Args),
    /// Print the man page
    #[command(after_help = example("loop man | man -l -"))]
    Man,
    /// the-loop's name for `restart`
    #[command(subcommand, after_help = example("loop sessions restart --all"))]
    Sessions(Sessions),
    /// Print the sessions' names, for the completion scripts
    #[command(hide = true)]
    Names,
}

#[derive(Subcommand)]
pub enum Sessions {
    /// The same as `loop restart`
    #[command(after_help = example("loop sessions restart --work-item github:octo/repo#15"))]
    Restart(restart::Args),
}

fn example(lines: &str) -> String {
    format!("Example:\n  {lines}")
}

impl Global {
    /// How to run `loop` again on the same server and config, for a hint that can be pasted.
    pub fn invocation(&self, with_source: bool) -> String {
        let flags = [
            ("-S", &self.socket),
            ("-L", &self.socket_name),
            ("-c", &self.config),
            ("--registry-dir", &self.registry_dir),
        ];
        let paths = flags.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)));
        let files = self.env_file.iter().filter(|_| with_source).map(|file| ("--env-file", file));
        let mut line = "loop".to_owned();
        for (flag, path) in paths.chain(files) {
            line += &format!(
                " {flag} {}",
                shlex::try_quote(&path.to_string_lossy()).unwrap_or_default()
            );
        }
        // The command itself is never shown: it may hold a password.
        line + if with_source && self.env_command.is_some() { " --env-command ..." } else { "" }
    }
}
