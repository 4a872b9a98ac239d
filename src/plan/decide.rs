//! Whether a session can come back, and on which conversation.

use crate::{
    harness::{Doubt, Opening},
    model::{Options, Skip},
    observe::{Conversation, Prospects},
    store::Delivery,
};

/// Past this, tmux's parser runs out of stack.
const MAX_FLAGS: usize = 1000;

/// How the next process begins, or why there is to be none.
pub fn decide(facts: Prospects, options: &Options) -> Result<Opening, Skip> {
    let process = &facts.process;
    let may_start_fresh = options.tuning.allow_fresh() || facts.was_fresh;
    let too_many = facts.names_length > crate::env::MAX_ASSIGNMENT
        || (options.tuning.delivery() == Delivery::Flags && facts.names > MAX_FLAGS);
    // The first that applies is the one most worth telling.
    let obstacles = [
        process.runs_loop.then(|| Skip::RunsLoop { verb: "restart", name: facts.name.clone() }),
        process.in_background.then_some(Skip::NotInFront),
        process.unreachable.then_some(Skip::Unreachable),
        process.tie.map(Skip::Tied),
        facts.command,
        process.is_elsewhere.then_some(Skip::OutOfReach),
        process.confined.then_some(Skip::Confined),
        process.unreadable.then_some(Skip::Unreadable),
        process.redirected.then_some(Skip::Redirected),
        process.input_off.then_some(Skip::InputOff),
        process.hidden_agent.clone().filter(|_| !may_start_fresh).map(Skip::HiddenAgent),
        facts.missing_folder.map(Skip::FolderGone),
        facts.missing_program.map(Skip::ProgramGone),
        facts.missing_file.map(Skip::FileGone),
        facts.unseen_right.map(Skip::RightsInDoubt),
        facts.half_installed.then_some(Skip::HalfInstalled),
        facts.refused_key.map(Skip::ValueIgnored),
        facts.unresolved.map(Skip::Unresolved),
        facts.retired_in_command.map(Skip::ValueInCommand),
        too_many.then_some(Skip::TooManyNames),
        facts.held_by.map(Skip::InUse),
    ];
    if let Some(skip) = obstacles.into_iter().flatten().next() {
        return Err(skip);
    }
    match facts.conversation {
        Conversation::NotNeeded | Conversation::ToBeAsked => Ok(Opening::Fresh(None)),
        Conversation::AsTyped(id) => Ok(Opening::Fresh(id)),
        Conversation::Resumable(id) => Ok(Opening::Resume(id)),
        Conversation::Forked(parent) => Ok(Opening::Fork(parent)),
        // It is on a conversation that a new one would replace.
        Conversation::Doubtful {
            doubt:
                doubt @ (Doubt::Unsure
                | Doubt::Damaged(_)
                | Doubt::NotSaved(_)
                | Doubt::InMemory
                | Doubt::Elsewhere(_)
                | Doubt::Diverged(_)),
            ..
        } => Err(Skip::ConversationInDoubt(doubt)),
        Conversation::Doubtful { fresh_id, .. } if may_start_fresh => Ok(Opening::Fresh(fresh_id)),
        Conversation::Doubtful { doubt, .. } => Err(Skip::NotResumable(doubt)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{env::MAX_ASSIGNMENT, store::Tuning};

    fn clear() -> Prospects {
        Prospects {
            name: "api".into(),
            process: Default::default(),
            command: None,
            missing_folder: None,
            missing_program: None,
            missing_file: None,
            unseen_right: None,
            half_installed: false,
            refused_key: None,
            unresolved: None,
            retired_in_command: None,
            names: 1,
            names_length: 6,
            conversation: Conversation::Resumable("id".into()),
            held_by: None,
            was_fresh: false,
            has_schedule: false,
        }
    }

    fn decided(change: impl FnOnce(&mut Prospects), options: &Options) -> Result<Opening, Skip> {
        let mut facts = clear();
        change(&mut facts);
        decide(facts, options)
    }

    fn allowing_fresh() -> Options {
        Options {
            tuning: Tuning { allow_fresh: Some(true), ..Tuning::default() },
            ..Options::default()
        }
    }

    #[test]
    fn a_conversation_that_can_be_resumed_is_resumed_even_where_a_new_one_is_allowed() {
        assert_eq!(decide(clear(), &allowing_fresh()), Ok(Opening::Resume("id".into())));
    }

    #[test]
    fn each_obstacle_alone_is_a_skip_that_allow_fresh_does_not_lift() {
        type Change = fn(&mut Prospects);
        let cases: [(Change, Skip); 17] = [
            (|facts| facts.missing_file = Some("f".into()), Skip::FileGone("f".into())),
            (|facts| facts.unseen_right = Some("mode".into()), Skip::RightsInDoubt("mode".into())),
            (|facts| facts.process.is_elsewhere = true, Skip::OutOfReach),
            (|facts| facts.half_installed = true, Skip::HalfInstalled),
            (|facts| facts.process.unreadable = true, Skip::Unreadable),
            (
                |facts| facts.process.runs_loop = true,
                Skip::RunsLoop { verb: "restart", name: "api".into() },
            ),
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
        let doubtful = |facts: &mut Prospects| {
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
        let mut unfinished = Prospects { was_fresh: true, ..clear() };
        doubtful(&mut unfinished);
        assert_eq!(decide(unfinished, &Options::default()), fresh);
    }

    #[test]
    fn allow_fresh_never_replaces_a_conversation_that_is_under_way() {
        for doubt in [Doubt::Unsure, Doubt::NotSaved("X")] {
            let conversation = Conversation::Doubtful { doubt: doubt.clone(), fresh_id: None };
            assert_eq!(
                decide(Prospects { conversation, ..clear() }, &allowing_fresh()),
                Err(Skip::ConversationInDoubt(doubt))
            );
        }
    }

    #[test]
    fn a_command_with_an_agent_inside_runs_again_only_under_allow_fresh() {
        let hiding = |facts: &mut Prospects| {
            facts.conversation = Conversation::NotNeeded;
            facts.process.hidden_agent = Some("claude".into());
        };
        assert_eq!(decided(hiding, &Options::default()), Err(Skip::HiddenAgent("claude".into())));
        assert_eq!(decided(hiding, &allowing_fresh()), Ok(Opening::Fresh(None)));
    }

    #[test]
    fn names_are_limited_by_the_kernel_and_under_flags_by_tmux() {
        let (launcher, flags) = (
            Options::default(),
            Options {
                tuning: Tuning { delivery: Some(Delivery::Flags), ..Tuning::default() },
                ..Options::default()
            },
        );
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
