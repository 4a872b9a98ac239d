//! Which agents need anything.

use crate::{
    harness::Doubt,
    model::{Behind, Filter, Goal, Options, Picked, Skip},
    observe::{Basis, Observed},
};

/// As much of an agent as says whether it needs anything.
#[derive(Clone, Default)]
struct Standing {
    is_running: bool,
    is_owed: bool,
    has_no_source: bool,
    /// Why nothing can be said of it: its pane is disputed, or its values are not known.
    dispute: Option<Skip>,
    obstacle: Option<Skip>,
    behind: Behind,
}

/// `None` leaves it out of the run.
pub fn wish(observed: &Observed, options: &Options) -> Option<Result<(), Skip>> {
    let (session, is_running) = (&observed.session, observed.running().is_some());
    let unless_named = |skip| (observed.picked == Picked::ByName).then_some(Err(skip));
    match options.goal {
        Goal::Sleep | Goal::Wake | Goal::Switch if !observed.is_picked() => return None,
        Goal::Wake if observed.is_asleep() => return Some(Ok(())),
        Goal::Switch if observed.is_asleep() && session.switch != session.record.switch => {
            return Some(Ok(()));
        }
        Goal::Wake if is_running => return None,
        Goal::Restart if observed.is_asleep() => return unless_named(Skip::Asleep),
        _ if observed.is_asleep() => return None,
        Goal::Switch if session.switch.is_none() && session.record.switch.is_none() => return None,
        Goal::Sleep | Goal::Wake | Goal::Switch if !is_running => {
            return unless_named(Skip::NotRunning);
        }
        Goal::Sleep if session.harness.is_none() => {
            return unless_named(Skip::NotResumable(Doubt::NoConversation));
        }
        _ => {}
    }
    let standing = Standing {
        is_running: observed.running().is_some(),
        is_owed: observed.is_owed(),
        has_no_source: matches!(observed.expected.basis, Basis::NoSource),
        dispute: observed.life.dispute().cloned(),
        obstacle: observed.expected.obstacle(),
        behind: observed.behind.clone(),
    };
    // A restart by name finishes what a killed one began.
    let is_unfinished = observed.picked == Picked::No
        && options.goal == Goal::Restart
        && observed.life.is_restarting()
        && (standing.is_owed || standing.behind.only(Filter::STALE).needs_restart());
    (observed.is_picked() || is_unfinished).then(|| standing.wish(options))?
}

impl Standing {
    fn wish(self, options: &Options) -> Option<Result<(), Skip>> {
        let (behind, is_wanted) = match options.goal {
            Goal::Start | Goal::Sleep | Goal::Wake | Goal::Switch => return Some(Ok(())),
            Goal::Restart => (Behind::default(), true),
            Goal::Cure(filter) => {
                let may_be_stale = filter.stale && self.is_running && self.obstacle.is_some();
                (self.behind.only(filter), self.behind.has(filter) || may_be_stale)
            }
        };
        let helps = self.is_owed
            || behind.needs_restart()
            || (behind.daemon().is_some() && options.tuning.refresh_daemons());
        let futility = behind
            .daemon()
            .map(Skip::OnlyDaemon)
            .or_else(|| behind.ignored().next().cloned().map(Skip::ValueIgnored));
        let needs_source = !(self.is_owed || options.keep_env || behind.is_outdated());
        let skips = [
            self.dispute.clone(),
            (!self.is_running && !self.is_owed).then_some(Skip::NotRunning),
            self.obstacle,
            futility.filter(|_| !helps),
            (self.has_no_source && needs_source).then_some(Skip::NoSource),
        ];
        (is_wanted || self.is_owed || self.dispute.is_some())
            .then(|| skips.into_iter().flatten().next().map_or(Ok(()), Err))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Filter, Ignored};

    #[test]
    fn an_agent_is_restarted_when_it_is_asked_for_and_a_restart_can_help() {
        let running = |causes: &[Cause]| Standing {
            is_running: true,
            behind: Behind(causes.into()),
            ..Standing::default()
        };
        let ignored = Ignored::Overridden { name: "TOKEN".into(), file: "settings.json".into() };
        let (own, daemon) =
            (running(&[Cause::Variables(Vec::new())]), running(&[Cause::Daemon(7, Vec::new())]));
        let (upgraded, down) =
            (running(&[Cause::Program { old: None, new: None }]), Standing::default());
        let (roll, leave, skip) = (|| Some(Ok(())), || None, |skip| Some(Err(skip)));
        // Under `--all`, `--stale` and `--outdated`.
        let table = [
            (running(&[]), [roll(), leave(), leave()]),
            (own, [roll(), roll(), leave()]),
            (upgraded.clone(), [roll(), leave(), roll()]),
            (Standing { has_no_source: true, ..upgraded }, [skip(Skip::NoSource), leave(), roll()]),
            (daemon.clone(), [roll(), skip(Skip::OnlyDaemon(7)), leave()]),
            (running(&[Cause::Login(Some(7))]), [roll(), leave(), skip(Skip::OnlyDaemon(7))]),
            (
                running(&[Cause::Ignored(ignored.clone())]),
                [roll(), skip(Skip::ValueIgnored(ignored)), leave()],
            ),
            (
                Standing { obstacle: Some(Skip::UnknownRule), ..running(&[]) },
                [skip(Skip::UnknownRule), skip(Skip::UnknownRule), leave()],
            ),
            (down.clone(), [skip(Skip::NotRunning), leave(), leave()]),
            (
                Standing { is_owed: true, has_no_source: true, ..down.clone() },
                [roll(), roll(), roll()],
            ),
            (
                Standing { dispute: Some(Skip::AmbiguousPane), ..down },
                [(); 3].map(|()| skip(Skip::AmbiguousPane)),
            ),
        ];
        let goals = [Goal::Restart, Goal::Cure(Filter::STALE), Goal::Cure(Filter::OUTDATED)];
        for (row, (standing, wishes)) in table.into_iter().enumerate() {
            let wish = |goal| standing.clone().wish(&Options { goal, ..Options::default() });
            assert_eq!(goals.map(wish), wishes, "row {row}");
        }
        let mut refreshing = Options { goal: goals[1], ..Options::default() };
        refreshing.tuning.refresh_daemons = Some(true);
        assert_eq!(daemon.wish(&refreshing), roll());
    }
}
