//! `restart`: observe, plan, roll, observe again.

use std::collections::HashSet;

use crate::{
    failure::{Failure, Result},
    harness::at_one_moment,
    model::{Outcome, Report, Row, Skip},
    observe::{
        Observation, Observed, Sources, WayBack, adoption, observe_settled, recount, remember,
        sources::no_source,
    },
    plan::{Behind, Choice, Selection, Selector, Why, plan},
    roll::{Context, carry_out},
    secrecy::fingerprints,
};

pub async fn restart(cx: Context<'_>, selection: &Selection) -> Result<Report> {
    let Context { site, settings, .. } = cx;
    cx.options.adopt.then(|| settings.check_storable()).transpose()?;
    let _lock = if cx.options.dry_run { None } else { Some(site.lock().await?) };
    let mut now = observe_settled(site, settings).await?;
    cx.progress.warn_all(&now.warnings);
    let is_whole = !matches!(selection.selector, Selector::Named { .. });
    if let (true, Selector::Named { names, .. }) = (cx.options.adopt, &selection.selector) {
        adoption::take_found(&mut now, |found| names.iter().any(|name| found.answers_to(name)));
        for new in now
            .sessions
            .iter_mut()
            .filter(|observed| observed.is_new && settings.given_source.is_some())
        {
            new.session.record.source_is_shared = false;
        }
    } else if cx.options.adopt {
        cx.progress.warn_all(adoption::take_all(&mut now, settings)?.as_slice());
    }
    let choice = selection.choose(&now)?;
    if !(cx.options.adopt && is_whole) {
        now.override_source(settings.given_source.as_ref(), |observed| {
            choice.has(observed) && is_live(observed)
        })?;
    }
    // A source that is given for sessions by name beats their projects'.
    for observed in
        now.sessions.iter_mut().filter(|observed| choice.why(observed) == Some(Why::Named))
    {
        observed.session.source = settings.given_source.clone().or(observed.session.source.take());
    }
    let behind = match selection.selector {
        Selector::Behind(behind) => Some(behind),
        _ => None,
    };
    now.read_changes(settings);
    if cx.options.outdated {
        cx.progress.warn_all(&now.doubts());
    }
    let sources = cx.unless_cancelled(read_sources(cx, &now, &choice)).await?;
    cx.unless_cancelled(async { Ok(sources.follow_direnv(settings, now.everyone()).await) })
        .await?;
    cx.progress.warn_all(&sources.warnings());
    let strangers = strangers(cx, &now, &selection.selector);
    let mut report = roll_chosen(cx, &mut now, &choice, &sources, strangers).await?;
    report.must_finish = behind.is_some();
    if cx.options.dry_run {
        report.tally = now.tally();
        return Ok(report);
    }
    report.tally = recount(site, settings, &now, &sources, is_whole, cx.options).await;
    let restarted = report.rows.iter().filter(|row| row.outcome == Outcome::Restarted);
    let restarted: HashSet<_> = restarted.map(|row| &row.name).collect();
    let is_due = |name: &String, selects: fn(Behind) -> bool| {
        restarted.contains(name) || (behind.is_some_and(selects) && choice.has_name(name))
    };
    let stale = report.tally.stale.iter().filter(|name| is_due(name, |behind| behind.stale));
    let outdated =
        report.tally.outdated.iter().filter(|name| is_due(name, |behind| behind.outdated));
    report.behind = stale.chain(outdated).cloned().collect();
    Ok(report)
}

/// Rolls the chosen sessions onto sources that have been read. The caller holds the lock.
pub async fn roll_chosen(
    cx: Context<'_>,
    now: &mut Observation,
    choice: &Choice,
    sources: &Sources,
    more_rows: Vec<Row>,
) -> Result<Report> {
    for observed in &mut now.sessions {
        let unset = if choice.has(observed) { &cx.options.unset[..] } else { &[] };
        observed.compare(sources, unset);
        if let Some(name) = unset.iter().find(|name| observed.expected.values.get(name).is_some()) {
            return Err(Failure::refusal(
                format!("--unset {name} names a variable that the source declares"),
                "delete it from the source instead",
            ));
        }
    }
    now.found.iter_mut().for_each(|found| found.compare(sources, &[]));
    now.read_changes(cx.settings);
    remember::complete_new(cx.settings, now);
    let now = &*now;
    let way_back = |observed: &Observed| WayBack::read(cx.settings, now, observed, None);
    let mut plan = at_one_moment(|| plan(now, choice, cx.options, way_back));
    plan.skipped.extend(more_rows);
    if !cx.options.dry_run {
        let rolled =
            Choice::of(plan.steps.iter().map(|step| step.observed.name().to_owned()), Why::All);
        let others = now
            .sessions
            .iter()
            .filter(|other| !rolled.has(other) && other.session.intent().is_none());
        for record in others.filter_map(|other| remember::moved_on(cx.settings, now, other)) {
            cx.site.state.save(&record).await?;
        }
        // Records from before folders were marked become this machine's here, with no roll needed.
        now.sessions
            .iter()
            .any(|observed| observed.session.record.process.is_some())
            .then(|| cx.site.state.claim())
            .transpose()?;
    }
    let mut report = carry_out(cx, now, plan).await?;
    let chosen = now.sessions.iter().filter(|observed| choice.has(observed));
    chosen.filter(|observed| observed.expected.source.is_some()).for_each(|observed| {
        report.fingerprints.extend(observed.expected.fingerprints());
        report.removed.extend(observed.expected.absent.iter().cloned());
    });
    if report.fingerprints.is_empty()
        && !now.sessions.iter().any(|observed| observed.session.passthrough().is_some())
    {
        let declared = sources.iter().filter_map(|(_, result)| result.as_ref().ok());
        report.fingerprints.extend(declared.flat_map(|declared| fingerprints(&declared.values)));
    }
    Ok(report)
}

fn is_live(observed: &Observed) -> bool {
    observed.running().is_some()
        || (observed.pane().is_some() && observed.session.intent().is_some())
}

/// A row for each thing that was selected and is no session.
fn strangers(cx: Context, now: &Observation, selector: &Selector) -> Vec<Row> {
    let row = |name: &String| Row { name: name.clone(), ..Row::default() };
    if let Selector::Named { work_items, .. } = selector {
        let unknown = work_items.iter().filter(|item| now.get(item).is_none());
        return unknown.map(|item| row(item).skipped(Skip::Unregistered)).collect();
    }
    let tagged = now.unrecorded.iter().map(|pane| Row {
        pane: Some(pane.id),
        tmux_target: pane.session().into(),
        ..row(&pane.tag)
    });
    tagged.map(|row| row.skipped(Skip::NoRecord(cx.site.state.sessions()))).collect()
}

async fn read_sources(cx: Context<'_>, now: &Observation, choice: &Choice) -> Result<Sources> {
    if cx.options.keep_env {
        return Ok(Sources::default());
    }
    // Under `--outdated` alone, only those that will roll need their source.
    let is_due = |observed: &Observed| match choice.why(observed) {
        Some(Why::If(Behind { stale: false, .. })) => {
            observed.is_outdated() || observed.session.intent().is_some()
        }
        why => why.is_some(),
    };
    let live = || now.sessions.iter().filter(|observed| is_due(observed) && is_live(observed));
    // What a roll left down comes back with or without one.
    let is_optional =
        live().any(|observed| observed.session.intent().is_some()) || cx.options.outdated;
    if let Some(bare) = live().find(|observed| {
        choice.why(observed) == Some(Why::Named)
            && observed.session.source.is_none()
            && observed.session.intent().is_none()
    }) {
        return Err(Failure {
            cause: format!("no source of values is configured for {}", bare.name()),
            ..no_source()
        });
    }
    let mut needed: Vec<_> =
        live().filter_map(|observed| observed.session.source.as_ref()).collect();
    if needed.is_empty() && !is_optional {
        needed.extend(cx.settings.default_source());
    }
    let mut others =
        now.sessions.iter().filter_map(|observed| observed.session.source.as_ref()).peekable();
    if needed.is_empty() && others.peek().is_none() && now.unrecorded.is_empty() && !is_optional {
        return Err(no_source());
    }
    // The others are read only for the closing count, which is not worth a password prompt.
    let mut sources = Sources::default();
    for new in now.sessions.iter().filter(|observed| observed.is_new) {
        sources.read_for_record(new.session.record.source.as_ref()).await?;
    }
    let others = others.chain(now.found.iter().filter_map(|found| found.session.source.as_ref()));
    sources
        .read(needed.iter().copied().chain(others.filter(|source| !source.is_on_demand())))
        .await;
    needed.iter().try_for_each(|source| sources.require(source))?;
    Ok(sources)
}
