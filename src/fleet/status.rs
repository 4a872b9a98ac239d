//! `status`: how each session stands against its source.

use std::path::PathBuf;

use serde::Serialize;

use super::{
    Fleet,
    locate::Running,
    plan::Skip,
    preflight::overrides,
    report::Leftover,
    roll::leftovers,
    sources::Sources,
    survey::{Place, Seen, Survey},
    wanted::Wanted,
};
use crate::{
    control::PaneId,
    failure::Result,
    store::locks::{Lock, Role},
};

/// The names in which a running session is out of date.
#[derive(Default)]
pub(super) struct Drift {
    pub own: Vec<String>,
    /// The pid of the daemon that serves it, if that is out of date, and in which names.
    pub daemon: Option<(i32, Vec<String>)>,
}

impl Drift {
    /// `None` where its environment cannot be read.
    pub fn of(running: &Running, wanted: &Wanted) -> Option<Self> {
        let daemon = running.daemon.as_ref().and_then(|daemon| {
            Some((daemon.process.pid, wanted.stale(&daemon.process.environment()?)))
        });
        let mut own = wanted.stale(running.env.as_ref()?);
        if own.is_empty() {
            own = wanted
                .stale_among(&running.processes[1..])
                .map(|held| wanted.stale(&held))
                .unwrap_or_default();
        }
        Some(Self { own, daemon: daemon.filter(|(_, names)| !names.is_empty()) })
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .own
            .iter()
            .chain(self.daemon.iter().flat_map(|(_, names)| names))
            .cloned()
            .collect();
        names.sort();
        names.dedup();
        names
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Fresh,
    Stale,
    Unverified,
    NotRunning,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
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
    #[serde(skip)]
    pub cwd: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Environments {
    pub configured: bool,
    pub running: usize,
    pub stale: usize,
    pub unverified: usize,
    pub sessions: Vec<Standing>,
}

#[derive(Debug, Serialize)]
pub struct Unmanaged {
    pub pane: PaneId,
    pub harness: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// Whether the config, the records and tmux could all be read.
    pub ok: bool,
    pub server_running: bool,
    pub session_environment: Environments,
    pub unmanaged: Vec<Unmanaged>,
    /// Sessions whose roll was cut off or failed, which `restart` finishes.
    pub unfinished: Vec<String>,
    /// Sessions that `start --all` would bring back.
    pub died_with_server: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether a source or a record is missing, so that drift may go unseen.
    #[serde(skip)]
    pub is_blind: bool,
    #[serde(skip)]
    pub should_be_running: bool,
    #[serde(skip)]
    pub is_rolling: bool,
}

impl Status {
    /// What `--check` asks.
    pub fn is_healthy(&self) -> bool {
        self.session_environment.stale == 0
            && !self.is_blind
            && (self.server_running || !self.should_be_running)
    }
}

impl Fleet {
    pub async fn status(&self) -> Result<Status> {
        let survey = self.survey().await?;
        let running = || {
            survey.sessions.iter().filter(|seen| seen.running().is_some()).map(|seen| &seen.session)
        };
        self.check_override(running())?;
        let mut sources = Sources::default();
        let default = self
            .given_source
            .as_ref()
            .or(self.default_source())
            .filter(|source| running().next().is_none() && !source.is_on_demand());
        sources.read(running().filter_map(|session| self.source_of(session)).chain(default)).await;

        let mut warnings = [survey.warnings.clone(), sources.warnings()].concat();
        let broken: Vec<_> =
            sources.iter().filter_map(|(_, result)| result.as_ref().err()).collect();
        warnings.extend(broken.iter().map(|failure| {
            format!("{}; until that is fixed, no drift can be seen", failure.cause)
        }));
        let mut overridden: Vec<_> = survey
            .sessions
            .iter()
            .flat_map(|seen| self.overridden(seen, &survey, &sources))
            .collect();
        overridden.sort();
        overridden.dedup();
        warnings.extend(overridden);

        let unrecorded = survey.unrecorded(self);
        let missed = Skip::NoRecord(self.state.sessions());
        warnings.extend(unrecorded.iter().map(|pane| format!("{}: {missed}", pane.tag)));

        let is_rolling = Lock::holder(self.server.socket(), Role::Roll).is_some();
        let names = |wanted: &dyn Fn(&Seen) -> bool| {
            survey
                .sessions
                .iter()
                .filter(|seen| wanted(seen))
                .map(|seen| seen.name().to_owned())
                .collect()
        };
        let unmanaged = survey.unmanaged(self).into_iter().map(|(pane, found, _)| Unmanaged {
            pane: pane.id,
            harness: found.harness.name().to_owned(),
        });
        Ok(Status {
            ok: survey.warnings.is_empty(),
            server_running: survey.facts.is_some(),
            session_environment: self.environments(&survey, &sources),
            unmanaged: unmanaged.collect(),
            unfinished: names(&|seen| {
                !is_rolling
                    && seen.session.record.intent.is_some()
                    && !survey.died_with_server(seen)
            }),
            died_with_server: names(&|seen| survey.died_with_server(seen)),
            is_blind: !broken.is_empty() || !unrecorded.is_empty(),
            should_be_running: survey.sessions.iter().any(|seen| seen.session.should_be_running()),
            is_rolling,
            warnings,
        })
    }

    fn overridden(&self, seen: &Seen, survey: &Survey, sources: &Sources) -> Vec<String> {
        let found = || {
            let (running, harness) = seen.running().zip(seen.session.harness.as_deref())?;
            let wanted = sources.wanted(self, &seen.session, running.env.as_ref())?;
            Some(overrides(harness, &running.agent(&survey.table, ""), &wanted))
        };
        found().unwrap_or_default()
    }

    pub(super) fn environments(&self, survey: &Survey, sources: &Sources) -> Environments {
        let sessions: Vec<_> =
            survey.sessions.iter().map(|seen| self.standing(seen, sources)).collect();
        let count =
            |verdict| sessions.iter().filter(|standing| standing.verdict == verdict).count();
        let has_source = |seen: &Seen| seen.session.own_source.is_some();
        Environments {
            configured: self.given_source.is_some()
                || self.default_source().is_some()
                || survey.sessions.iter().any(has_source),
            running: survey.sessions.iter().filter(|seen| seen.running().is_some()).count(),
            stale: count(Verdict::Stale),
            unverified: count(Verdict::Unverified),
            sessions,
        }
    }

    fn standing(&self, seen: &Seen, sources: &Sources) -> Standing {
        let (session, running) = (&seen.session, seen.running());
        let wanted =
            sources.wanted(self, session, running.and_then(|running| running.env.as_ref()));
        let drift =
            running.zip(wanted.as_ref()).and_then(|(running, wanted)| Drift::of(running, wanted));
        let (verdict, detail) = match (&seen.place, &drift) {
            (Place::Disputed(Skip::Ambiguous), _) => (Verdict::Unverified, "pane ambiguous"),
            (Place::Disputed(_), _) => (Verdict::Unverified, "record invalid"),
            (Place::Running(_), Some(drift)) if drift.names().is_empty() => (Verdict::Fresh, ""),
            (Place::Running(_), Some(drift)) => {
                (Verdict::Stale, if drift.own.is_empty() { "in its daemon" } else { "" })
            }
            (Place::Running(_), None) if self.source_of(session).is_none() => {
                (Verdict::Unverified, "no source")
            }
            (Place::Running(_), None) if wanted.is_none() => {
                (Verdict::Unverified, "source unusable")
            }
            (Place::Running(_), None) => (Verdict::Unverified, "environment unreadable"),
            _ if session.record.stopped => (Verdict::NotRunning, "stopped"),
            _ => (Verdict::NotRunning, ""),
        };
        let holding = wanted
            .map(|wanted| leftovers::holding_retired(&session.record.leftovers, &wanted, None));
        let drift = drift.unwrap_or_default();
        Standing {
            name: seen.name().to_owned(),
            tmux_target: seen.tmux_target(),
            verdict,
            stale: drift.names(),
            pids: running.iter().map(|running| running.main.pid()).collect(),
            pane: seen.pane().map(|pane| pane.id),
            harness: session.record.harness.clone(),
            detail: detail.to_owned(),
            stale_daemon: drift.daemon.map(|(pid, _)| pid),
            leftovers: leftovers::name(&holding.unwrap_or_default()),
            cwd: running.map_or(session.record.cwd.as_path(), |running| &running.cwd).to_owned(),
        }
    }
}
