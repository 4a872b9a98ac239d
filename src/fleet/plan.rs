//! Whether a session can be restarted, as a pure function of what was found.

use std::{path::PathBuf, time::Duration};

use crate::{
    harness::{Doubt, Opening},
    store::config::Delivery,
};

/// Past this, tmux's parser runs out of stack.
const MAX_FLAGS: usize = 1000;

/// How a roll is to go.
#[derive(Debug, Clone)]
pub struct Options {
    pub dry_run: bool,
    pub verify: Option<String>,
    pub wait: Duration,
    pub now: bool,
    pub probe: Duration,
    pub grace: Duration,
    pub parallel: usize,
    pub canary: bool,
    pub rollback: bool,
    pub allow_fresh: bool,
    pub unset: Vec<String>,
    pub kill_leftovers: bool,
    pub refresh_daemons: bool,
    pub delivery: Delivery,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dry_run: false,
            verify: None,
            wait: Duration::from_secs(600),
            now: false,
            probe: Duration::from_secs(2),
            grace: Duration::from_secs(5),
            parallel: 32,
            canary: true,
            rollback: true,
            allow_fresh: false,
            unset: Vec::new(),
            kill_leftovers: false,
            refresh_daemons: false,
            delivery: Delivery::Launcher,
        }
    }
}

/// Why a session is left exactly as it was.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error("not running")]
    NotRunning,
    #[error("not registered with the-loop")]
    Unregistered,
    #[error("its pane is ambiguous: several could be its own; close the extra one")]
    Ambiguous,
    #[error("its pane runs something else now; end that, or `loop stop` the session")]
    Occupied,
    #[error("tmux already has a session called {0}; rename or close that")]
    NameTaken(String),
    #[error("{0}; repair the-loop's record")]
    Flawed(&'static str),
    #[error("it has no source; adopt its pane again with --env-file or --env-command")]
    NoSource,
    #[error("no harness is called {0}; define it in the config")]
    UnknownHarness(String),
    #[error("loop itself runs under it; restart it from another pane with `loop restart {0}`")]
    Own(String),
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
        "a {0} agent runs inside it, and would lose its conversation; restart it by hand, or pass --allow-fresh"
    )]
    HiddenAgent(String),
    #[error("its folder {} is gone; restore it", .0.display())]
    FolderGone(PathBuf),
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
    Doubtful(Doubt),
    #[error("its conversation is open in process {0}; end that, or adopt its pane")]
    InUse(i32),
    #[error("only its daemon (pid {0}) is out of date; pass --refresh-daemons")]
    OnlyDaemon(i32),
    #[error("still busy; wait longer with --wait, or interrupt it with --now")]
    Busy,
    #[error("roll halted: {0}")]
    Halted(String),
}

/// What stands between a live process and being stopped.
#[derive(Debug, Clone, Default)]
pub struct ProcessFacts {
    pub runs_loop: bool,
    pub in_background: bool,
    pub unreachable: bool,
    pub unreadable: bool,
    pub input_off: bool,
    pub redirected: bool,
    pub confined: bool,
    /// The harness of an agent inside what was taken for a plain command.
    pub hidden_agent: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Conversation {
    /// The program has none, or finds it by itself.
    NotNeeded,
    Resumable(String),
    /// `fresh_id` is what a new conversation would be called.
    Doubtful {
        doubt: Doubt,
        fresh_id: Option<String>,
    },
}

/// What [`preflight`](super::preflight) found.
#[derive(Debug, Clone)]
pub struct Facts {
    pub name: String,
    pub process: ProcessFacts,
    /// Why no command line can be built.
    pub command: Option<Skip>,
    pub missing_folder: Option<PathBuf>,
    pub missing_program: Option<String>,
    /// A name whose real value an unresolved reference would replace.
    pub unresolved: Option<String>,
    /// A name whose retired value is on the command line.
    pub retired_in_command: Option<String>,
    pub names: usize,
    /// The length of the list of those names, which is itself a variable.
    pub names_length: usize,
    pub conversation: Conversation,
    /// Another process that is on the conversation.
    pub held_by: Option<i32>,
    /// An unfinished roll was beginning a new conversation.
    pub was_fresh: bool,
}

/// How the next process begins, or why there is to be none.
pub fn decide(facts: Facts, options: &Options) -> Result<Opening, Skip> {
    let process = &facts.process;
    let may_start_fresh = options.allow_fresh || facts.was_fresh;
    let too_many = facts.names_length > crate::env::MAX_ASSIGNMENT
        || (options.delivery == Delivery::Flags && facts.names > MAX_FLAGS);
    // The first that applies is the one most worth telling.
    let obstacles = [
        process.runs_loop.then(|| Skip::Own(facts.name.clone())),
        process.in_background.then_some(Skip::NotInFront),
        process.unreachable.then_some(Skip::Unreachable),
        facts.command,
        process.confined.then_some(Skip::Confined),
        process.unreadable.then_some(Skip::Unreadable),
        process.redirected.then_some(Skip::Redirected),
        process.input_off.then_some(Skip::InputOff),
        process.hidden_agent.clone().filter(|_| !may_start_fresh).map(Skip::HiddenAgent),
        facts.missing_folder.map(Skip::FolderGone),
        facts.missing_program.map(Skip::ProgramGone),
        facts.unresolved.map(Skip::Unresolved),
        facts.retired_in_command.map(Skip::ValueInCommand),
        too_many.then_some(Skip::TooManyNames),
        facts.held_by.map(Skip::InUse),
    ];
    if let Some(skip) = obstacles.into_iter().flatten().next() {
        return Err(skip);
    }
    match facts.conversation {
        Conversation::NotNeeded => Ok(Opening::Fresh(None)),
        Conversation::Resumable(id) => Ok(Opening::Resume(id)),
        // It is on a conversation that a new one would replace.
        Conversation::Doubtful { doubt: doubt @ (Doubt::Unsure | Doubt::NotSaved(_)), .. } => {
            Err(Skip::Doubtful(doubt))
        }
        Conversation::Doubtful { fresh_id, .. } if may_start_fresh => Ok(Opening::Fresh(fresh_id)),
        Conversation::Doubtful { doubt, .. } => Err(Skip::NotResumable(doubt)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::env::MAX_ASSIGNMENT;

    fn clear() -> Facts {
        Facts {
            name: "api".into(),
            process: ProcessFacts::default(),
            command: None,
            missing_folder: None,
            missing_program: None,
            unresolved: None,
            retired_in_command: None,
            names: 1,
            names_length: 6,
            conversation: Conversation::Resumable("id".into()),
            held_by: None,
            was_fresh: false,
        }
    }

    fn decided(change: impl FnOnce(&mut Facts), options: &Options) -> Result<Opening, Skip> {
        let mut facts = clear();
        change(&mut facts);
        decide(facts, options)
    }

    fn allowing_fresh() -> Options {
        Options { allow_fresh: true, ..Options::default() }
    }

    #[test]
    fn a_conversation_that_can_be_resumed_is_resumed_even_where_a_new_one_is_allowed() {
        assert_eq!(decide(clear(), &allowing_fresh()), Ok(Opening::Resume("id".into())));
    }

    #[test]
    fn each_obstacle_alone_is_a_skip_that_allow_fresh_does_not_lift() {
        type Change = fn(&mut Facts);
        let cases: [(Change, Skip); 13] = [
            (|facts| facts.process.unreadable = true, Skip::Unreadable),
            (|facts| facts.process.runs_loop = true, Skip::Own("api".into())),
            (|facts| facts.process.in_background = true, Skip::NotInFront),
            (|facts| facts.process.unreachable = true, Skip::Unreachable),
            (|facts| facts.process.confined = true, Skip::Confined),
            (|facts| facts.process.redirected = true, Skip::Redirected),
            (|facts| facts.process.input_off = true, Skip::InputOff),
            (|facts| facts.command = Some(Skip::Wrapped("op".into())), Skip::Wrapped("op".into())),
            (|facts| facts.missing_folder = Some("/w".into()), Skip::FolderGone("/w".into())),
            (|facts| facts.missing_program = Some("p".into()), Skip::ProgramGone("p".into())),
            (|facts| facts.unresolved = Some("K".into()), Skip::Unresolved("K".into())),
            (|facts| facts.retired_in_command = Some("K".into()), Skip::ValueInCommand("K".into())),
            (|facts| facts.held_by = Some(7), Skip::InUse(7)),
        ];
        for (change, skip) in cases {
            assert_eq!(decided(change, &allowing_fresh()), Err(skip));
        }
    }

    #[test]
    fn a_doubtful_conversation_is_replaced_only_if_that_was_allowed_now_or_by_an_unfinished_roll() {
        let doubtful = |facts: &mut Facts| {
            facts.conversation = Conversation::Doubtful {
                doubt: Doubt::NoConversation,
                fresh_id: Some("new".into()),
            };
        };
        let fresh = Ok(Opening::Fresh(Some("new".into())));
        assert_eq!(
            decided(doubtful, &Options::default()),
            Err(Skip::NotResumable(Doubt::NoConversation))
        );
        assert_eq!(decided(doubtful, &allowing_fresh()), fresh);
        let mut unfinished = Facts { was_fresh: true, ..clear() };
        doubtful(&mut unfinished);
        assert_eq!(decide(unfinished, &Options::default()), fresh);
    }

    #[test]
    fn allow_fresh_never_replaces_a_conversation_that_is_under_way() {
        for doubt in [Doubt::Unsure, Doubt::NotSaved("X")] {
            let conversation = Conversation::Doubtful { doubt: doubt.clone(), fresh_id: None };
            assert_eq!(
                decide(Facts { conversation, ..clear() }, &allowing_fresh()),
                Err(Skip::Doubtful(doubt))
            );
        }
    }

    #[test]
    fn a_command_with_an_agent_inside_runs_again_only_under_allow_fresh() {
        let hiding = |facts: &mut Facts| {
            facts.conversation = Conversation::NotNeeded;
            facts.process.hidden_agent = Some("claude".into());
        };
        assert_eq!(decided(hiding, &Options::default()), Err(Skip::HiddenAgent("claude".into())));
        assert_eq!(decided(hiding, &allowing_fresh()), Ok(Opening::Fresh(None)));
    }

    #[test]
    fn names_are_limited_by_the_kernel_and_under_flags_by_tmux() {
        let (launcher, flags) =
            (Options::default(), Options { delivery: Delivery::Flags, ..Options::default() });
        assert!(decided(|facts| facts.names_length = MAX_ASSIGNMENT, &launcher).is_ok());
        assert_eq!(
            decided(|facts| facts.names_length = MAX_ASSIGNMENT + 1, &launcher),
            Err(Skip::TooManyNames)
        );
        assert!(decided(|facts| facts.names = MAX_FLAGS + 1, &launcher).is_ok());
        assert!(decided(|facts| facts.names = MAX_FLAGS, &flags).is_ok());
        assert_eq!(decided(|facts| facts.names = MAX_FLAGS + 1, &flags), Err(Skip::TooManyNames));
    }
}
