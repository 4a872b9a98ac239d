//! What a row says of a session that was not skipped.

use std::{
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use super::{Activity, Ignored};

/// Why a step did not end well. In kebab case, each name is a `reason`, and a promise to users.
#[derive(Debug, Clone, PartialEq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Trouble {
    #[error("process {0} survived KILL, so no second copy was started")]
    Survived(i32),
    /// tmux, the shell, the launcher or the disk stood in the way.
    #[error("{0}")]
    Blocked(String),
    #[error("its program could not be run: {0}")]
    NotRunnable(String),
    #[error("the new process died after {0:.1} s")]
    Died(f32),
    #[error("it lived through the probe window, and died before the others were done")]
    DiedLater,
    #[error(
        "it came back on another conversation, as if its arguments were dropped; resume {0} by hand"
    )]
    OtherConversation(String),
    #[error("the new process differs in {0}; look for a wrapper or profile that sets it")]
    StillStale(String),
    #[error("its daemon (pid {0}) differs in {1}")]
    DaemonStale(i32, String),
    #[error("{0}")]
    ValueIgnored(Ignored),
    #[error(
        "the new process is still behind in {0}; look for a wrapper or link that picks the old one"
    )]
    StillOutdated(String),
    #[error(
        "it asks whether to use the new key; answer yes in its pane (Enter means no), and pass --accept-key next time"
    )]
    #[strum(serialize = "at-prompt")]
    AtKeyQuestion,
    #[error("its environment cannot be read")]
    NotVerified,
    #[error("it shows a dialog, or has not become ready; answer that in its pane")]
    AtPrompt,
}

/// Anything else that is worth telling.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Note {
    #[error("{0}")]
    Changes(String),
    #[error("it is busy ({0}), and would be waited for")]
    WouldWait(Activity),
    #[error("--now gives up {}", .0.join(" and "))]
    GivenUp(Vec<&'static str>),
    #[error("it is busy, and would be interrupted")]
    WouldInterrupt,
    #[error("interrupted in the middle of a turn{}", if *.was_told { ", and told to carry on" } else { "" })]
    Interrupted { was_told: bool },
    #[error("it was stopped at a usage limit{}", if *.was_told { ", and is told to carry on" } else { "" })]
    WasLimited { was_told: bool },
    #[error("it ignored TERM and was killed{}", .cost.as_ref().map(|cost| format!(", so {cost}")).unwrap_or_default())]
    Killed { cost: Option<String> },
    #[error("it comes back with {0}, as it was started, even if a stricter mode was chosen since")]
    TypedRight(String),
    #[error("its question about the new key was answered with yes")]
    KeyAccepted,
    #[error("keeps its own {}", .0.join(", "))]
    Kept(Vec<String>),
    #[error("stays on its own login, without {}; to change who is billed, name it", .0.join(", "))]
    KeptLogin(Vec<String>),
    #[error("it is asked for its conversation just before the stop")]
    WillAsk,
    #[error("it has lost {}, since what may be secret is not stored", .0.join(", "))]
    Lost(Vec<String>),
    #[error("{0}")]
    NotKept(String),
    #[error("its {0} at the end is not known, so it returns asking before it acts")]
    Narrowed(String),
    #[error("what was typed meanwhile is in the tmux buffer {0}")]
    KeysSaved(String),
    #[error("it begins a new conversation")]
    NewConversation,
    #[error("{name} is also set in {}, which will beat its next value; remove it there", .file.display())]
    Overridden { name: String, file: PathBuf },
    #[error(
        "its command line holds a value, so it is not stored, and it cannot be started again from its record"
    )]
    CommandNotStored,
    #[error("ended its leftovers: {0}")]
    EndedLeftovers(String),
    #[error("left running with a retired value: {0}; end them with --kill-leftovers")]
    StaleLeftovers(String),
    #[error("left running: {0}")]
    Leftovers(String),
    #[error("it runs again on its old environment, so check the new values")]
    RolledBack,
    #[error("it died on its old environment too")]
    DiedOnOldValues,
    #[error("it could not be rolled back: {0}")]
    NotRolledBack(Trouble),
    #[error("it is not running: see its pane, then run `loop {verb} {name}` from another")]
    Down { verb: &'static str, name: String },
    #[error("by hand, it resumes with `{0}`")]
    ByHand(String),
    #[error("its record could not be updated")]
    NotRecorded,
    #[error("it has ended since; unless it was quit, run `loop start {0}`")]
    EndedSince(String),
    #[error("this cut short {}", .0.join(" and "))]
    CutShort(Vec<&'static str>),
    #[error("it is in {0}")]
    Where(String),
    #[error("it stays asleep")]
    StaysAsleep,
    #[error("removed {}", .0.join(", "))]
    Removed(Vec<String>),
    #[error("its conversation was copied to {}", .0.display())]
    Copied(PathBuf),
    #[error("it was not running")]
    WasNotRunning,
    #[error("nothing shows which conversation it was on, so resume that by hand")]
    ConversationUnknown,
    #[error(
        "it was on conversation {0}, which this command replaces; the agent still has its transcript"
    )]
    Replaces(String),
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", bytes.div_ceil(1_000_000))
}

/// `2026-12-30 04:46 UTC`, for a time in seconds since 1970.
pub fn minute(seconds: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_9999));
    format!("{:.16} UTC", humantime::format_rfc3339(time).to_string().replace('T', " "))
}
