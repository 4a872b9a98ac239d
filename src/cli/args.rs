//! The command line as it is typed. Help, the man page and completions all come from here.

use clap::{Parser, Subcommand};

use super::{
    adopt, audit, completions, doctor, env, events, global::Global, init, refresh, replay, restart,
    send, sleep, start, status, switch, watch,
};

/// Keep the coding agents in tmux up to date, each on its own conversation
#[derive(Parser)]
#[command(name = "loop", version, max_term_width = 80,  after_help = example("loop refresh --env-file ~/.agents.env"))]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    /// With none, `status`
    #[command(subcommand)]
    pub command: Option<Action>,
}

#[derive(Subcommand)]
pub enum Action {
    /// Restart each agent that has an old key, program or login
    #[command(after_help = example("loop refresh --env-file ~/.agents.env"))]
    Refresh(refresh::Args),
    /// Show what each agent is doing, and why it is behind
    #[command(after_help = example("loop status --check"))]
    Status(status::Args),
    /// Find whatever on this machine still holds an old key
    #[command(after_help = example("loop audit"))]
    Audit(audit::Args),
    /// Stop idle agents to free their memory; a key wakes each
    #[command(after_help = example("loop sleep --all --idle 30m"))]
    Sleep(sleep::SleepArgs),
    /// Wake agents that are asleep
    #[command(after_help = example("loop wake --all"))]
    Wake(sleep::WakeArgs),
    /// Move agents to another key or account, for good
    #[command(after_help = example("loop switch --limited --env-file ~/.second.env"))]
    Switch(switch::Args),
    /// Restart agents, with every choice left to you
    #[command(after_help = example("loop restart api --now"))]
    Restart(restart::Args),
    /// Manage agents that you started by hand
    #[command(after_help = example("loop adopt --all --env-file ~/.agents.env"))]
    Adopt(adopt::Args),
    /// Start a new agent, or bring back those that are down
    #[command(after_help = example("loop start api --env-file .env -- claude --model sonnet\n  loop start --all --in-place"))]
    Start(start::StartArgs),
    /// Stop agents, even busy ones; `start` brings them back
    #[command(after_help = example("loop stop api"))]
    Stop(start::StopArgs),
    /// Stop managing agents, and leave them running
    #[command(after_help = example("loop forget api"))]
    Forget(start::ForgetArgs),
    /// Paste a message into an agent and submit it
    #[command(after_help = example("loop send api 'The build is green; open the pull request.'"))]
    Send(send::Args),
    /// Keep tmux's status line current, and act when told to
    #[command(after_help = example("loop watch --auto --detach"))]
    Watch(watch::Args),
    /// List the variables that agents get, without their values
    #[command(after_help = example("loop env --env-file ~/.agents.env"))]
    Env,
    /// Run a command with the current keys
    #[command(after_help = example("loop exec -- gh auth status"))]
    Exec(env::ExecArgs),
    /// Print shell code that gives new agents the current keys
    #[command(after_help = example("eval \"$(loop init bash)\""))]
    Init(init::Args),
    /// Print the event log
    #[command(after_help = example("loop events --follow"))]
    Events(events::Args),
    /// Look for problems with tmux, the env files and the records
    #[command(after_help = example("loop doctor --fix"))]
    Doctor(doctor::Args),
    /// Decode a recording made with --record
    #[command(after_help = example("loop replay restart.jsonl"))]
    Replay(replay::Args),
    /// Print a completion script for a shell
    #[command(after_help = example("source <(loop completions bash)"))]
    Completions(completions::Args),
    /// Print the man page
    #[command(after_help = example("loop man | man -l -"))]
    Man,
    /// `sessions restart` is the-loop's name for `restart`
    #[command(subcommand, hide = true, after_help = example("loop sessions restart --all"))]
    Sessions(SessionsAction),
    /// Print the sessions' names, for the completion scripts
    #[command(hide = true)]
    Names,
    #[command(hide = true)]
    ResurrectHook(watch::HookArgs),
}

#[derive(Subcommand)]
pub enum SessionsAction {
    /// The same as `loop restart`
    #[command(after_help = example("loop sessions restart --work-item github:octo/repo#15"))]
    Restart(restart::Args),
}

fn example(lines: &str) -> String {
    format!("Example:\n  {lines}")
}
