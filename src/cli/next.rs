//! The one thing to do next. It is offered only when there is something to do, and is never the
//! command that has just failed.

use super::{offer::Offers, selectors};
use crate::{
    argv::quote,
    model::{
        Admission, Cause, Cure, Filter, Goal, Laggard, Options, Outcome, Pick, Report, Request,
        Row, Skip, Trouble,
    },
};

/// The command that a report is from.
#[derive(Clone, Copy)]
pub enum Ran<'a> {
    Refresh(&'a Pick),
    Restart(&'a Request),
    Other,
}

/// What a person must see to before any command can help.
fn chore(report: &Report, row: &Row) -> Option<&'static str> {
    Some(match (&row.why.skip, &row.why.trouble) {
        _ if row.outcome == Outcome::Waiting => "answer the prompt",
        _ if !report.broken_programs.is_empty() => "install a program that works",
        (Some(Skip::ValueIgnored(_)), _) | (_, Some(Trouble::ValueIgnored(_))) => {
            "correct the file that is named above"
        }
        _ if row.rolled_back || matches!(row.why.skip, Some(Skip::KeyRejected(_))) => {
            "check the new values"
        }
        _ => return None,
    })
}

pub fn after(report: &Report, options: &Options, ran: Ran, offers: &Offers) -> Option<String> {
    let (rows, everyone) = (&report.rows, Pick::default());
    let pick = match ran {
        Ran::Refresh(pick) | Ran::Restart(Request { pick, .. }) => pick,
        Ran::Other => &everyone,
    };
    let words = selectors::words(pick);
    let is_left_out = |it: &&Laggard| {
        !pick.except.contains(&it.name) && !rows.iter().any(|row| row.name == it.name)
    };
    let can_be_cured =
        |it: &&Laggard| it.behind.0.iter().any(|cause: &Cause| cause.cure() != Cure::ByHand);
    let left_out: Vec<_> =
        report.tally.behind.iter().filter(is_left_out).filter(can_be_cured).collect();
    let is_daemons = |row: &Row| {
        matches!(row.why.trouble, Some(Trouble::DaemonStale(..)))
            || matches!(row.why.skip, Some(Skip::OnlyDaemon(_)))
    };
    let selector = if options.counted().outdated { " --stale --outdated" } else { " --stale" };

    Some(if options.dry_run {
        rows.iter().find(|row| row.outcome == Outcome::WouldRestart)?;
        "the same command without --dry-run".into()
    } else if let Some(chore) = rows.iter().find_map(|row| chore(report, row)) {
        format!("{chore}, then run this again")
    } else if rows.iter().any(is_daemons)
        && !options.tuning.refresh_daemons()
        && matches!(ran, Ran::Restart(_))
    {
        offers.with_source(&format!("restart{selector}{words} --refresh-daemons"))
    } else if rows.iter().any(|row| matches!(row.why.skip, Some(Skip::Busy(_)))) {
        match (ran, options.goal) {
            (Ran::Refresh(_), _) => offers.with_source(&format!("refresh{words} --background")),
            (_, Goal::Cure(_)) => "run this again, with --now if it cannot wait".into(),
            _ => return None,
        }
    } else if left_out.iter().any(|it| !it.is_managed && it.behind.has(options.counted()))
        && matches!(ran, Ran::Restart(Request { admission: Admission::Nobody, .. }))
        && !options.keep_env
    {
        offers.with_source(&format!("restart{selector}{words} --adopt"))
    } else if let Some(row) = rows.iter().find(|row| {
        !row.leftovers.is_empty()
            && row.outcome == Outcome::Restarted
            && !options.tuning.kill_leftovers()
    }) {
        offers.with_source(&format!("restart {} --kill-leftovers", quote(&row.name)))
    } else if pick.is_narrowed() && offers.has_source() {
        // A source that was given for some agents must not reach the others.
        return None;
    } else if report.tally.elsewhere.iter().any(|server| server.behind.is_some()) {
        offers.with_source("refresh --all-servers")
    } else if !left_out.is_empty()
        && (pick.is_narrowed()
            || options.counted() != Filter::ANY
            || !matches!(ran, Ran::Refresh(_)))
    {
        let except = selectors::words(&Pick { except: pick.except.clone(), ..Pick::default() });
        offers.with_source(&format!("refresh{except}"))
    } else {
        return None;
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Activity, Behind, Elsewhere, Tally};

    #[test]
    fn what_is_offered_is_what_is_left_to_do_and_never_what_just_failed() {
        let row = |outcome| Row { name: "api".into(), outcome, ..Row::default() };
        let skipped = |skip| row(Outcome::Skipped).skipped(skip);
        let behind = |name: &str, is_managed| Laggard {
            name: name.into(),
            is_managed,
            behind: Behind(vec![Cause::Variables(Vec::new())]),
        };
        let report = |row, behind| Report {
            rows: vec![row],
            tally: Tally { behind, ..Tally::default() },
            ..Report::default()
        };
        let mut beside = report(row(Outcome::Restarted), vec![]);
        beside.tally.elsewhere.push(Elsewhere { name: "clients".into(), behind: Some(1) });
        let again = "answer the prompt, then run this again";
        // After `refresh`, and after `restart --stale`.
        let table = [
            (report(row(Outcome::Restarted), vec![]), ["", ""]),
            (report(skipped(Skip::Redirected), vec![behind("api", true)]), ["", ""]),
            (report(row(Outcome::Waiting), vec![]), [again, again]),
            (
                report(skipped(Skip::OnlyDaemon(7)), vec![behind("api", true)]),
                ["", "`loop restart --stale --refresh-daemons`"],
            ),
            (
                report(skipped(Skip::Busy(Activity::Working)), vec![]),
                ["`loop refresh --background`", "run this again, with --now if it cannot wait"],
            ),
            (
                report(row(Outcome::Restarted), vec![behind("web", false)]),
                ["", "`loop restart --stale --adopt`"],
            ),
            (beside, ["`loop refresh --all-servers`"; 2]),
        ];
        let request = Request::default();
        for (at, (report, offered)) in table.into_iter().enumerate() {
            let runs = [
                (Ran::Refresh(&request.pick), Filter::ANY),
                (Ran::Restart(&request), Filter::STALE),
            ];
            let next = runs.map(|(ran, filter)| {
                let options = Options { goal: Goal::Cure(filter), ..Options::default() };
                after(&report, &options, ran, &Offers(Some(String::new()))).unwrap_or_default()
            });
            assert_eq!(next, offered, "row {at}");
        }
    }
}
