use std::path::PathBuf;

use super::{Activity, Ignored};
use crate::harness::{Doubt, Tie};

/// Why a session is left exactly as it was. In kebab case, each name is a `reason`, and a promise to
/// users.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Skip {
    #[error("not running")]
    NotRunning,
    #[error("it is asleep, and will wake up to date; `loop wake` does that now")]
    Asleep,
    #[error("not registered with the-loop")]
    Unregistered,
    #[error("its pane is ambiguous: several could be its own; close the extra one")]
    AmbiguousPane,
    #[error(
        "it runs in a tmux server (pid {0}) that has lost its socket to another; end the other, then run this again"
    )]
    OtherServer(i32),
    #[error("its pane runs something else now; end that, or stop the agent")]
    Occupied,
    #[error("tmux already has a session called {0}; rename or close that")]
    NameTaken(String),
    #[error("{0}; repair the-loop's record")]
    InvalidRecord(&'static str),
    #[error(
        "it has no source; name one with --env-file, --env-command or --from-shell, or pass --keep-env"
    )]
    NoSource,
    #[error("{0}")]
    SourceUnusable(String),
    #[error(
        "nothing shows whether the-loop is 19.x, which hands over its whole env file, or 20.x, which does not; set the_loop_rule = 19 or 20 in loop's config"
    )]
    UnknownRule,
    #[error("no kind of agent is called {0}; define it in the config")]
    UnknownHarness(String),
    #[error("loop itself runs under it; from another pane, run `loop {verb} {name}`")]
    RunsLoop { verb: &'static str, name: String },
    #[error("it is suspended or in the background; bring it back with `fg`")]
    NotInFront,
    #[error("its process cannot be signalled; loop needs Linux 5.3, and the same user")]
    Unreachable,
    #[error(
        "its environment cannot be read, so variables set by hand would be lost; restart it by hand"
    )]
    Unreadable,
    #[error(
        "its wrapper may take it as shell code, so no argument would reach it; restart it by hand, with -- before its name if the wrapper allows that"
    )]
    ShellCode,
    #[error("its pane is tagged, but no record of it is in {}; set XDG_STATE_HOME as it was when it was adopted, or adopt it again", .0.display())]
    NoRecord(PathBuf),
    #[error("its pane takes no input; run `tmux select-pane -e` on it")]
    InputOff,
    #[error(
        "its input or output is piped or redirected, which a restart would lose; restart it by hand"
    )]
    Redirected,
    #[error(
        "it runs in a sandbox or as another user or group, and no command line shows how; start it with `loop start NAME -- COMMAND`"
    )]
    Confined,
    #[error(
        "it runs under a wrapper ({0}) whose command line does not end with the agent's; restart it by hand"
    )]
    Wrapped(String),
    #[error(
        "its command line is not known, or holds a value and was not stored; start it by hand{0}"
    )]
    UnknownCommand(String),
    #[error(
        "the text after its unknown flag {0} may be a value or the first prompt; start it once with {0}=VALUE, or with the prompt first"
    )]
    AmbiguousFlag(String),
    #[error(
        "a {0} agent runs inside it, and would lose its conversation; adopt its pane with --harness {0}, or restart it by hand"
    )]
    HiddenAgent(String),
    #[error("{0}")]
    Tied(Tie),
    #[error("its folder {} is gone; restore it", .0.display())]
    FolderGone(PathBuf),
    #[error("its command names the file {}, which is gone; restore it", .0.display())]
    FileGone(PathBuf),
    #[error(
        "its screen does not show its {0}, so a restart might allow it more; bring it to its prompt, or widen its pane"
    )]
    RightsInDoubt(String),
    #[error(
        "the agent runs outside the pane, as behind `docker exec`, and would live on; restart it by hand"
    )]
    OutOfReach,
    #[error("its program {0} is not on the new PATH; install it, or fix PATH")]
    ProgramGone(String),
    #[error(
        "{0} is an unresolved secret reference, and would replace a real value; resolve it with --env-command"
    )]
    Unresolved(String),
    #[error("its command line holds the retired value of {0}; start it again by hand without that")]
    ValueInCommand(String),
    #[error("the source declares more names than can be handed over; declare fewer")]
    TooManyNames,
    #[error("not resumable: {0}; pass --allow-fresh to start it on a new conversation")]
    NotResumable(Doubt),
    #[error("not resumable: {0}; restart it by hand")]
    ConversationInDoubt(Doubt),
    #[error("its conversation is open in process {0}; end that, or adopt its pane")]
    InUse(i32),
    #[error("only its daemon (pid {0}) is out of date, and this run does not restart that")]
    OnlyDaemon(i32),
    #[error("{0}")]
    ValueIgnored(Ignored),
    #[error("the provider rejects the new {0}; correct it in the source")]
    KeyRejected(String),
    #[error("its program is only half installed; try again when the install has ended")]
    HalfInstalled,
    #[error("still busy ({0}); wait longer with --wait, or interrupt it with --now")]
    Busy(Activity),
    #[error("text keeps arriving in its pane; try again when that has ended")]
    TextArriving,
    #[error("halted: {0}")]
    Halted(String),
}

impl Skip {
    /// Whether waiting is all that it takes.
    pub fn will_pass(&self) -> bool {
        matches!(self, Self::Busy(_) | Self::TextArriving | Self::HalfInstalled)
    }

    pub fn code(&self) -> &'static str {
        if let Self::Busy(activity) = self { activity.into() } else { self.into() }
    }
}
