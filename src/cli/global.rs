//! The flags that every command takes.

use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};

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

/// `--adopt` and its opposite, for the commands that the config's `adopt` holds for.
#[derive(Args)]
pub struct AdoptArgs {
    /// Take on the agents that nobody has adopted, and record a source flag for them
    #[arg(long, overrides_with = "no_adopt")]
    adopt: bool,
    /// Leave them alone, whatever the config says
    #[arg(long)]
    no_adopt: bool,
}

impl AdoptArgs {
    pub fn or(&self, configured: bool) -> bool {
        self.adopt || (configured && !self.no_adopt)
    }
}
