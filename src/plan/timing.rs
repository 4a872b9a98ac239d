//! Whether an agent may be stopped, or sent a message, at this moment.

use crate::model::{Activity, Goal, Options, Readiness, Work};

/// How long a window must be still for an agent that gives no sign to count as idle.
const QUIET_SECONDS: u64 = 5;

pub fn may_stop(work: Work, options: &Options) -> bool {
    let work = if options.goal == Goal::Switch { work.past_limit() } else { work };
    options.now || matches!(work.activity(), Activity::Idle | Activity::Unknown)
}

/// The watcher asks more than an operator does. `quiet` is the seconds since the window printed.
pub fn may_stop_unasked(work: Work, quiet: u64) -> bool {
    may_stop(work, &Options::default())
        && (work.activity() == Activity::Idle || quiet >= QUIET_SECONDS)
}

/// Why a message must not be submitted now. A turn is no obstacle, since agents queue messages.
pub fn obstacle_to_message(work: Work) -> Option<&'static str> {
    if work.question {
        Some("it shows a dialog that the text would answer")
    } else if work.draft {
        Some("somebody is writing in it, or has left a draft or an editor open")
    } else if work.readiness == Readiness::NotYet {
        Some("it is starting, or shows a dialog that the text would answer")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_work_allows_what_cannot_harm_it() {
        let unknown = Work::default();
        let idle = Work { readiness: Readiness::Ready, ..unknown };
        // A stop; the watcher's in a window that has just printed, and in a quiet one; a message.
        for (work, allowed) in [
            (idle, [true, true, true, true]),
            (unknown, [true, false, true, true]),
            (Work { readiness: Readiness::NotYet, ..idle }, [true, false, true, false]),
            (Work { turn: true, ..idle }, [false, false, false, true]),
            (Work { task: true, ..idle }, [false, false, false, true]),
            (Work { question: true, ..idle }, [false; 4]),
            (Work { draft: true, ..unknown }, [false; 4]),
            (Work { draft: true, turn: true, ..idle }, [false; 4]),
        ] {
            let [noisy, quiet] = [0, QUIET_SECONDS].map(|quiet| may_stop_unasked(work, quiet));
            let may_send = obstacle_to_message(work).is_none();
            assert_eq!(
                [may_stop(work, &Options::default()), noisy, quiet, may_send],
                allowed,
                "{work:?}"
            );
            assert!(may_stop(work, &Options { now: true, ..Options::default() }));
        }
    }
}
