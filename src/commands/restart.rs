//! `restart`: look, roll, and look again.

use std::collections::HashSet;

use crate::{
    failure::{Failure, Result},
    model::{FlagUse, Goal, Laggard, Outcome, Pick, Picked, Reading, Report, Request, Row, Skip},
    observe::{Fleet, Observed, behind_elsewhere, no_source, recount},
    roll::{Context, carry_out},
};

pub async fn restart(cx: Context<'_>, request: &Request) -> Result<Report> {
    let _lock = cx.lock().await?;
    roll(cx, &cx.look(request).await?, request).await
}

/// The caller holds the lock.
pub(super) async fn roll(cx: Context<'_>, fleet: &Fleet, request: &Request) -> Result<Report> {
    let pick = &request.pick;
    require_values(cx, fleet, request)?;
    if request.flag == FlagUse::Given {
        cx.progress.warn_all(fleet.apart_from(cx.settings.given_source.as_ref()).as_slice());
    }
    if cx.options.counted().outdated {
        cx.progress.warn_all(&fleet.doubts());
    }
    let mut report = carry_out(cx, fleet, strangers(cx, fleet, pick)).await?;
    // A skip under `--work-item` is what it is for the-loop.
    report.rows.iter_mut().for_each(|row| row.is_named &= !pick.names.is_empty());
    report.is_incomplete = pick.is_everyone() && !fleet.damaged.is_empty();
    // With nothing to wait for, the first look is as good as a second.
    let is_still =
        cx.options.dry_run || (report.rows.is_empty() && !fleet.sessions().any(|it| it.is_new()));
    report.tally = if is_still {
        fleet.tally()
    } else {
        recount(cx.site, cx.settings, fleet, request.reading).await
    };
    report.tally.elsewhere = behind_elsewhere(cx.site, cx.settings, fleet, request).await;
    if cx.options.dry_run {
        return Ok(report);
    }
    let restarted = report.rows.iter().filter(|row| row.outcome == Outcome::Restarted);
    let restarted: HashSet<_> = restarted.map(|row| &*row.name).collect();
    let picked: HashSet<_> = fleet.picked().map(|observed| observed.name()).collect();
    report.is_incomplete |= report.tally.behind.iter().any(|Laggard { name, behind, .. }| {
        (restarted.contains(&**name) && behind.has(cx.options.counted()))
            || (picked.contains(&**name)
                && matches!(cx.options.goal, Goal::Cure(filter) if behind.has(filter)))
    });
    Ok(report)
}

/// Refuses a run that needs values and has none to give.
fn require_values(cx: Context, fleet: &Fleet, request: &Request) -> Result<()> {
    let is_due = |it: &&Observed| {
        it.is_live()
            && (request.reading != Reading::Outdated || it.is_owed() || it.behind.is_outdated())
    };
    let due = fleet.picked().filter(is_due);
    fleet.require_some(due.clone(), &request.pick)?;
    if let Some(name) = request
        .unset
        .iter()
        .find(|name| due.clone().any(|it| it.expected.values.get(name).is_some()))
    {
        return Err(Failure::refusal(
            format!("--unset {name} names a variable that the source declares"),
            "delete it from the source instead",
        ));
    }
    // What a roll left down comes back with or without a source.
    let is_owed = fleet.sessions().any(|it| it.is_live() && it.life.is_unsettled());
    let is_bare = |it: &&Observed| {
        it.picked == Picked::ByName && it.session.source.is_none() && !it.is_owed()
    };
    if cx.options.keep_env || cx.options.counted().outdated {
        return Ok(());
    } else if let Some(bare) = due.clone().find(is_bare) {
        return Err(Failure {
            cause: format!("no source of values is configured for {}", bare.name()),
            ..no_source()
        });
    } else if is_owed || due.clone().any(|it| it.session.source.is_some()) {
        return Ok(());
    }
    match cx.settings.default_source() {
        Some(default) => fleet.sources().require(default),
        None if fleet.unrecorded.is_empty()
            && fleet.sessions().all(|it| it.session.source.is_none()) =>
        {
            Err(Failure {
                cure: format!(
                    "{}; to restart on the same values, pass --keep-env",
                    no_source().cure
                ),
                ..no_source()
            })
        }
        None => Ok(()),
    }
}

/// A row for each thing that was picked and is no session.
fn strangers(cx: Context, fleet: &Fleet, pick: &Pick) -> Vec<Row> {
    let row = |name: &String| Row { name: name.clone(), ..Row::default() };
    let unknown =
        pick.work_items.iter().filter(|item| !fleet.sessions().any(|it| it.answers_to(item)));
    let tagged = fleet.unrecorded.iter().filter(|_| pick.is_everyone()).map(|pane| {
        let row = Row { pane: Some(pane.id), tmux_target: pane.session().into(), ..row(&pane.tag) };
        row.skipped(Skip::NoRecord(cx.site.state.sessions()))
    });
    unknown.map(|item| row(item).skipped(Skip::Unregistered)).chain(tagged).collect()
}
