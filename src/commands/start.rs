//! `start`: a new session, or one that is down brought back on its conversation.

use std::{collections::HashSet, ffi::OsString, path::PathBuf, time::Duration};

use tokio::time::sleep;

use crate::{
    argv::CommandLine,
    failure::{Failure, Result},
    harness::COMMAND,
    model::{Report, Session, Skip},
    observe::{
        Observation, Observed, Sources, WayBack, Whereabouts, observe_settled, places, recount,
        sessions,
    },
    plan::{Choice, Why, plan},
    roll::{Context, carry_out},
    store::{
        Text,
        record::{Intent, Origin, Record, check_session_name},
    },
};

/// One session, as it was asked for.
pub struct Wanted {
    pub name: String,
    pub cwd: Option<PathBuf>,
    pub harness: Option<String>,
    /// Empty resumes it.
    pub command: Vec<OsString>,
}

/// Where sessions are to start.
pub enum Placing {
    /// In its dead pane, or else in a tmux session of its own.
    Apart,
    /// Where it was before the server ended.
    InPlace,
    /// At the prompt of this pane.
    Pane(String),
}

/// A restored shell that is younger than this may only be busy starting.
const SHELL_START: Duration = Duration::from_secs(5);

/// Without `wanted`, this starts every session that died with its server.
pub async fn start(cx: Context<'_>, wanted: Option<Wanted>, placing: &Placing) -> Result<Report> {
    let Context { site, settings, .. } = cx;
    wanted.iter().try_for_each(|_| settings.check_storable())?;
    let _lock = if cx.options.dry_run { None } else { Some(site.lock().await?) };
    let mut now = observe_settled(site, settings).await?;
    while matches!(placing, Placing::InPlace) && has_starting_shell(&now) {
        sleep(Duration::from_millis(100)).await;
        now = observe_settled(site, settings).await?;
    }
    cx.progress.warn_all(&now.warnings);
    let one = wanted.map(|wanted| admit(cx, &mut now, wanted)).transpose()?;
    let dead = now.sessions.iter().filter(|observed| now.died_with_server(observed));
    let names = one
        .clone()
        .map_or_else(|| dead.map(|observed| observed.name().into()).collect(), |one| vec![one]);
    let choice = Choice::of(names, Why::Start);
    now.override_source(settings.given_source.as_ref(), |observed| choice.has(observed))?;
    seat(&mut now, &choice, placing)?;
    let mut sources = Sources::default();
    for observed in now.sessions.iter().filter(|observed| choice.has(observed)) {
        cx.unless_cancelled(sources.read_for_record(observed.session.source.as_ref())).await?;
    }
    sources
        .follow_direnv(settings, now.sessions.iter().filter(|observed| choice.has(observed)))
        .await;
    cx.progress.warn_all(&sources.warnings());
    now.compare(&sources);
    let plan =
        plan(&now, &choice, cx.options, |observed| WayBack::read(settings, &now, observed, None));
    if let Some((name, row)) = one.zip(plan.skipped.first()) {
        return Err(Failure::refusal(format!("{name} cannot be started"), row.why.detail()));
    }
    let mut report = Report { must_finish: true, ..carry_out(cx, &now, plan).await? };
    let chosen = now.sessions.iter().filter(|observed| choice.has(observed));
    report.fingerprints = chosen.flat_map(|observed| observed.expected.fingerprints()).collect();
    report.tally = recount(site, settings, &now, &sources, false, cx.options).await;
    Ok(report)
}

fn has_starting_shell(now: &Observation) -> bool {
    now.sessions.iter().filter(|observed| now.died_with_server(observed)).any(|observed| {
        let busy = places::restored_pane(now, observed)
            .filter(|pane| places::idle_shell(now, pane, observed.name()).is_none());
        let leader = busy.and_then(|pane| now.table.get(pane.pid?));
        leader.is_some_and(|leader| leader.process.age() < SHELL_START)
    })
}

fn seat(now: &mut Observation, choice: &Choice, placing: &Placing) -> Result<()> {
    let mut taken = HashSet::new();
    for at in 0..now.sessions.len() {
        let observed = &now.sessions[at];
        now.sessions[at].wanted_seat = match placing {
            Placing::InPlace if choice.has(observed) => places::old_seat(now, observed, &mut taken),
            Placing::Pane(id) if choice.has(observed) => {
                let pane = now.panes.iter().find(|pane| id.parse() == Ok(pane.id));
                let unknown = || {
                    Failure::refusal(
                        format!("{id:.100} is no pane"),
                        "give an id such as %3; `tmux list-panes -a` lists them",
                    )
                };
                let busy = || {
                    Failure::refusal(
                        format!("{id} holds no idle shell, or is another session's"),
                        "choose another pane",
                    )
                };
                Some(
                    places::idle_shell(now, pane.ok_or_else(unknown)?, observed.name())
                        .ok_or_else(busy)?,
                )
            }
            _ => None,
        };
    }
    Ok(())
}

/// Puts the session into the observation as it is to be, and gives its name.
fn admit(cx: Context, now: &mut Observation, mut wanted: Wanted) -> Result<String> {
    let settings = cx.settings;
    let chosen = wanted.harness.as_deref().map(|name| settings.harness_named(name)).transpose()?;
    let known = now.get(&wanted.name).map(|observed| observed.name().to_owned());
    let old =
        now.sessions.extract_if(.., |observed| Some(observed.name()) == known.as_deref()).next();
    if let Some(old) = old
        .as_ref()
        .filter(|old| old.running().is_some() || old.dispute() == Some(&Skip::AmbiguousPane))
    {
        let cure =
            format!("run `loop restart {}`, or choose another name", old.session.quoted_name());
        return Err(Failure::refusal(format!("{} is already running", old.name()), cure));
    }
    wanted.cwd = wanted
        .cwd
        .map(|cwd| settings.caller.cwd.join(cwd))
        .map(|cwd| cwd.canonicalize().unwrap_or(cwd));
    let (old, whereabouts) =
        old.map_or((None, Whereabouts::Absent), |old| (Some(old.session), old.whereabouts));
    let session = match old {
        Some(mut old) if wanted.command.is_empty() => {
            if let Some(folder) = wanted.cwd {
                sessions::place(settings, &mut old, &folder);
                old.record.cwd = Text::new(folder);
            }
            match settings.given_source.clone().filter(|_| old.registration.is_none()) {
                None => old,
                source => sessions::of_record(
                    settings,
                    Record { source, source_is_shared: false, ..old.record },
                ),
            }
        }
        old => {
            if let (Some(Some(harness)), []) = (&chosen, &wanted.command[..]) {
                wanted.command.extend(harness.programs.first().map(OsString::from));
            }
            check_session_name(&wanted.name)?;
            if wanted.command.is_empty() {
                let cure = format!(
                    "to start a new one, give its command: `loop start {} -- claude`",
                    wanted.name
                );
                return Err(Failure::refusal(
                    format!("no session is called {}", wanted.name),
                    cure,
                ));
            }
            cx.site.state.check_replaceable(&wanted.name)?;
            first_session(cx, wanted, old.map(|old| old.record))?
        }
    };
    let name = session.name().to_owned();
    now.sessions.push(Observed::new(session, whereabouts));
    Ok(name)
}

/// A session whose command runs for the first time, in place of `old`.
fn first_session(
    cx: Context,
    Wanted { name, cwd, harness, command }: Wanted,
    old: Option<Record>,
) -> Result<Session> {
    let settings = cx.settings;
    if let Some(id) = old.as_ref().and_then(|old| old.conversation.as_ref()) {
        cx.progress.warn(format!("{name} was on conversation {id}, which this command replaces; the agent still has its transcript"));
    }
    let chosen = harness.as_deref().map(|name| settings.harness_named(name)).transpose()?;
    let mut candidates = chosen.as_ref().map_or(settings.harnesses.all(), Option::as_slice).iter();
    let (recognised, line) = candidates
        .find_map(|harness| Some((harness.name.as_str(), harness.recognise_typed(&command)?)))
        .unzip();
    let record = Record {
        harness_chosen: harness.is_some(),
        source: settings.given_source.clone().or_else(|| old.as_ref()?.source.clone()),
        source_is_shared: settings.given_source.is_none()
            && old.as_ref().is_some_and(|old| old.source_is_shared),
        intent: old.and_then(|old| old.intent).as_ref().map(Intent::changes_to_pane),
        // Until it has lived once, `start --all` leaves it alone.
        stopped: true,
        ..Record::new(
            &name,
            Origin::Started,
            harness.as_deref().or(recognised).unwrap_or(COMMAND),
            cwd.as_ref().unwrap_or(&settings.caller.cwd),
        )
    };
    let first_command = Some(line.unwrap_or_else(|| CommandLine::of_unknown(&command)));
    Ok(Session { first_command, ..sessions::of_record(settings, record) })
}
