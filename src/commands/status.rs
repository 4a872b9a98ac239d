//! `status`: the observation, as it is shown.

use std::{collections::BTreeSet, rc::Rc};

use serde::Serialize;

use crate::{
    control::PaneId,
    env::Source,
    failure::Result,
    harness::at_one_moment,
    model::{Activity, Change, Leftover, Settings, Site, Skip},
    observe::{Observation, Observed, Sources, Survey, adoption, leftovers, work},
    store::locks::Role,
    tmux::{Pane, meanwhile, screens},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Fresh,
    Stale,
    Unverified,
    NotRunning,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusRow {
    #[serde(rename = "ref")]
    pub name: String,
    pub tmux_target: String,
    pub verdict: Verdict,
    pub stale: Vec<String>,
    pub pids: Vec<i32>,
    pub pane: Option<PaneId>,
    pub harness: String,
    pub detail: String,
    /// The pid of a daemon that serves it on old values.
    pub stale_daemon: Option<i32>,
    pub leftovers: Vec<Leftover>,
    pub activity: Activity,
    pub causes: Vec<&'static str>,
    pub kept: Vec<String>,
    pub cwd: String,
    pub conversation: Option<String>,
    pub source: Option<String>,
    #[serde(skip)]
    pub is_outdated: bool,
    /// Whether only `--refresh-daemons` can bring it up to date.
    #[serde(skip)]
    pub needs_daemon: bool,
    #[serde(skip)]
    pub is_managed: bool,
    /// Whether it has a source when no flag gives one.
    #[serde(skip)]
    pub has_own_source: bool,
}

#[derive(Debug, Serialize)]
pub struct Environments {
    pub configured: bool,
    pub running: usize,
    pub stale: usize,
    pub unverified: usize,
    pub sessions: Vec<StatusRow>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Whether the config, the records and tmux could all be read.
    pub ok: bool,
    pub server_running: bool,
    pub session_environment: Environments,
    pub unmanaged: Vec<StatusRow>,
    /// Sessions whose roll was cut off or failed, which `restart` finishes.
    pub unfinished: Vec<String>,
    /// Sessions that `start --all` would bring back.
    pub died_with_server: Vec<String>,
    pub warnings: Vec<String>,
    /// What is out of date that no restart cures, each with its command.
    pub advice: Vec<String>,
    /// What `--check` asks.
    #[serde(skip)]
    pub is_healthy: bool,
    #[serde(skip)]
    pub is_rolling: bool,
}

/// With `adopt`, found agents count as sessions, and nothing is recorded all the same.
pub async fn status(site: &Site, settings: &Settings, adopt: bool) -> Result<Status> {
    let survey = Survey::quick(site, settings).await?;
    let named = survey.named_panes();
    let look = Look::take(site, settings, survey, &named, adopt);
    let ((), look) = meanwhile(screens::read(&site.tmux, &named), look).await;
    look.map(|look| at_one_moment(|| look.into_status(site, settings)))
}

/// The fleet, compared with its sources and its files.
struct Look {
    now: Observation,
    sources: Sources,
    /// The panes of the agents that nobody has adopted.
    found: BTreeSet<PaneId>,
    /// Whether something that a managed session needs could not be read.
    is_blind: bool,
    apart: Option<String>,
}

impl Look {
    /// The screens of the `named` panes are being read already.
    async fn take(
        site: &Site,
        settings: &Settings,
        survey: Survey,
        named: &[Rc<Pane>],
        adopt: bool,
    ) -> Result<Self> {
        let mut now = Observation::of_survey(settings, survey);
        let found: BTreeSet<_> =
            now.found.iter().filter_map(|found| Some(found.pane()?.id)).collect();
        let mut apart = None;
        if adopt {
            apart = adoption::take_all(&mut now, settings)?;
        } else {
            now.override_source(settings.given_source.as_ref(), |observed| {
                observed.running().is_some()
            })?;
        }
        let running = || now.sessions.iter().filter(|observed| observed.running().is_some());
        let (count, mut sources) = (running().count(), Sources::default());
        let default =
            settings.default_source().filter(|source| count == 0 && !source.is_on_demand());
        sources
            .read(running().filter_map(|observed| observed.session.source.as_ref()).chain(default))
            .await;
        // What only found agents need does not move `--check`.
        let is_blind = sources.failures().next().is_some() || !now.unrecorded.is_empty();
        sources.read(now.found.iter().filter_map(|found| found.session.source.as_ref())).await;
        let agents = now.sessions.iter().chain(&now.found).filter_map(Observed::agent);
        let named: BTreeSet<_> = named.iter().map(|pane| pane.id).collect();
        let others: Vec<_> = agents
            .map(|(running, _)| running.pane.clone())
            .filter(|pane| !named.contains(&pane.id))
            .collect();
        sources.follow_direnv(settings, now.everyone()).await;
        let read_files = async {
            now.compare(&sources);
            now.read_changes(settings);
        };
        meanwhile(screens::read(&site.tmux, &others), read_files).await;
        Ok(Self { now, sources, found, is_blind, apart })
    }

    fn into_status(self, site: &Site, settings: &Settings) -> Status {
        let Self { now, sources, found, is_blind, apart } = self;
        let count = now.sessions.iter().filter(|observed| observed.running().is_some()).count();
        let lacks_rule = now
            .sessions
            .iter()
            .any(|observed| observed.running().is_some() && observed.expected.lacks_rule);
        let row = |observed: &Observed| StatusRow {
            is_managed: observed.pane().is_none_or(|pane| !found.contains(&pane.id)),
            ..row(&now, observed)
        };

        let mut blind_spots: Vec<_> = sources
            .failures()
            .map(|failure| format!("{}; until that is fixed, no drift can be seen", failure.cause))
            .collect();
        blind_spots.extend(
            now.unrecorded
                .iter()
                .map(|pane| format!("{}: {}", pane.tag, Skip::NoRecord(site.state.sessions()))),
        );
        blind_spots.extend(now.sessions.iter().filter_map(Observed::loss_in_killed_roll));
        blind_spots.extend(lacks_rule.then(|| Skip::UnknownRule.to_string()));
        let advice = |observed: &Observed| {
            observed
                .agent()
                .and_then(|(running, harness)| harness.advice(&running.agent(&now.table, "")))
        };
        let advice: BTreeSet<_> = now.everyone().filter_map(advice).collect();
        let ignored = now
            .everyone()
            .filter_map(|observed| observed.drift.as_ref()?.ignored())
            .map(ToString::to_string);
        let overridden = now.everyone().flat_map(|observed| observed.overrides(&now));
        let overridden: BTreeSet<_> =
            overridden.map(|note| note.to_string()).chain(ignored).collect();
        let is_rolling = site.holder(Role::Roll).is_some();
        let names = |pick: &dyn Fn(&Observed) -> bool| {
            now.sessions
                .iter()
                .filter(|observed| pick(observed))
                .map(|observed| observed.name().to_owned())
                .collect()
        };
        let sessions: Vec<_> = now.sessions.iter().map(row).collect();
        let [stale, unverified] = [Verdict::Stale, Verdict::Unverified]
            .map(|verdict| sessions.iter().filter(|row| row.verdict == verdict).count());
        let configured = settings.default_source().is_some()
            || now.sessions.iter().any(|observed| observed.session.source.is_some());
        let unmanaged = now
            .sessions
            .iter()
            .chain(&now.found)
            .filter(|observed| observed.is_new)
            .map(row)
            .filter(|row| !row.is_managed);
        let lacks_server = now.facts.is_none()
            && now.sessions.iter().any(|observed| observed.session.should_be_running());
        Status {
            ok: now.warnings.is_empty(),
            server_running: now.facts.is_some(),
            session_environment: Environments {
                configured,
                running: count,
                stale,
                unverified,
                sessions,
            },
            unmanaged: unmanaged.collect(),
            unfinished: names(&|observed| {
                !is_rolling
                    && observed.session.intent().is_some()
                    && !now.died_with_server(observed)
            }),
            died_with_server: names(&|observed| now.died_with_server(observed)),
            is_healthy: stale == 0 && !is_blind && !lacks_rule && !lacks_server,
            is_rolling,
            advice: advice.into_iter().chain(now.doubts()).collect(),
            warnings: [
                now.warnings.clone(),
                sources.warnings(),
                blind_spots,
                Vec::from_iter(overridden),
                Vec::from_iter(apart),
            ]
            .concat(),
        }
    }
}

fn row(now: &Observation, observed: &Observed) -> StatusRow {
    let (session, running, drift) =
        (&observed.session, observed.running(), observed.drift.as_ref());
    let (verdict, detail) = match (observed.dispute(), drift) {
        (Some(Skip::AmbiguousPane), _) => (Verdict::Unverified, "pane ambiguous"),
        (Some(Skip::OtherServer(_)), _) => {
            (Verdict::Unverified, "in a server that has lost its socket")
        }
        (Some(_), _) => (Verdict::Unverified, "record invalid"),
        _ if running.is_none() => {
            (Verdict::NotRunning, if session.record.stopped { "stopped" } else { "" })
        }
        (_, Some(drift)) if !drift.is_stale() => (Verdict::Fresh, ""),
        (_, Some(drift)) => (
            Verdict::Stale,
            if drift.is_own() || drift.daemon().is_none() { "" } else { "in its daemon" },
        ),
        _ if observed.expected.lacks_rule => (Verdict::Unverified, "rule unknown"),
        _ if session.source.is_none() => (Verdict::Unverified, "no source"),
        _ if observed.expected.source.is_none() => (Verdict::Unverified, "source unusable"),
        _ => (Verdict::Unverified, "environment unreadable"),
    };
    let file = drift.and_then(|drift| Some(format!("see {}", drift.ignored()?.file().display())));
    let is_unstored =
        !observed.is_new && session.registration.is_none() && session.record.command.is_none();
    let unstored = is_unstored.then(|| "a reboot would lose it".to_owned());
    let details =
        [Some(Change::list(observed.outdated_by())), Some(detail.to_owned()), file, unstored];
    StatusRow {
        name: observed.name().to_owned(),
        tmux_target: observed.tmux_target(),
        verdict,
        stale: drift.map(|drift| drift.names()).unwrap_or_default(),
        pids: running.iter().map(|running| running.main.pid()).collect(),
        pane: observed.pane().map(|pane| pane.id),
        harness: session.record.harness.clone(),
        detail: details
            .into_iter()
            .flatten()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("; "),
        is_outdated: observed.is_outdated(),
        needs_daemon: observed.outdated_by().iter().any(|change| change.daemon().is_some()),
        stale_daemon: drift.and_then(|drift| drift.daemon()),
        leftovers: leftovers::name(&leftovers::holding_retired(
            &session.record.leftovers,
            &observed.expected,
            None,
        )),
        activity: work(now, observed, None).activity(),
        causes: observed.causes(),
        kept: observed.expected.kept_names(),
        cwd: running
            .map_or(session.record.cwd.as_path(), |running| &running.cwd)
            .display()
            .to_string(),
        conversation: observed
            .conversation(now)
            .map_or_else(|| session.record.conversation.clone(), Result::ok),
        source: session.source.as_ref().map(Source::label),
        is_managed: true,
        has_own_source: session.own_source.is_some() && !observed.is_new,
    }
}
