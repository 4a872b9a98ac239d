//! Whether an agent may be stopped, or sent a message, at this moment.

use crate::model::{Activity, Options};

/// How long a window must be still for an agent that gives no sign to count as idle.
const QUIET_SECONDS: i64 = 5;

pub fn may_stop(activity: Activity, options: &Options) -> bool {
    options.now || !activity.is_mid_turn()
}

/// The watcher asks more than an operator does. `quiet` is the seconds since the window printed.
pub fn may_stop_unasked(activity: Activity, quiet: i64) -> bool {
    may_stop(activity, &Options::default())
        && (activity == Activity::Idle || quiet >= QUIET_SECONDS)
}

/// A turn in progress is no obstacle, since agents queue messages.
pub fn may_send(activity: Activity) -> bool {
    !matches!(activity, Activity::Asking | Activity::Unready)
}

#[cfg(test)]
mod tests {
    use super::{Activity::*, *};

    #[test]
    fn each_activity_allows_what_cannot_harm_it() {
        // A stop; the watcher's in a window that has just printed, and in a quiet one; a message.
        for (activity, allowed) in [
            (Idle, [true, true, true, true]),
            (Unknown, [true, false, true, true]),
            (Unready, [true, false, true, false]),
            (Working, [false, false, false, true]),
            (Asking, [false, false, false, false]),
        ] {
            let [noisy, quiet] = [0, QUIET_SECONDS].map(|quiet| may_stop_unasked(activity, quiet));
            assert_eq!(
                [may_stop(activity, &Options::default()), noisy, quiet, may_send(activity)],
                allowed,
                "{activity:?}"
            );
            assert!(may_stop(activity, &Options { now: true, ..Options::default() }));
        }
    }
}
