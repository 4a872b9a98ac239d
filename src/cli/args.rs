//! The command line as it is typed. Help, the man page and completions all come from here.

use clap::{Parser, Subcommand};

use super::{
    adopt, completions, doctor, env, events, global::Global, init, replay, restart, send, start,
    status, watch,
};

/// Restart the coding agents in tmux on rotated credentials, without losing a conversation
#[derive(Parser)]
#[command(name = "loop", version, max_term_width = 80, after_help = example("loop status\n  loop restart --stale --adopt --env-file ~/.agents.env"))]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show every agent, what it is doing, and whether it is behind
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
    /// Let go of sessions, and leave their processes alone
    #[command(after_help = example("loop forget api"))]
    Forget(start::ForgetArgs),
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
    /// Print shell code that starts each agent on the source's current values
    #[command(after_help = example("eval \"$(loop init bash)\""))]
    Init(init::Args),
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
    #[command(hide = true)]
    ResurrectHook(watch::HookArgs),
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
