//! `status`: the observation, as it is shown.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    control::PaneId,
    env::Source,
    failure::Result,
    harness::at_one_moment,
    model::{
        Activity, Admission, Behind, Elsewhere, Filter, FlagUse, Leftover, Membership, Pick,
        Purpose, Reading, Request, Settings, Skip,
    },
    observe::{Basis, Fleet, Life, Observed, behind_elsewhere, leftovers, look},
    site::Site,
    store::{Role, Rule},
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

#[derive(Debug, Clone, Serialize)]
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
    pub life: &'static str,
    pub managed: bool,
    #[serde(rename = "where")]
    pub address: Option<String>,
    pub memory: Option<u64>,
    pub idle_seconds: Option<u64>,
    pub limited: bool,
    /// In seconds since 1970.
    pub limited_until: Option<u64>,
    pub switched_to: Option<String>,
    #[serde(skip)]
    pub behind: Behind,
    /// Whether it has a source when no flag gives one.
    #[serde(skip)]
    pub has_own_source: bool,
    /// Whether that was chosen for it in particular.
    #[serde(skip)]
    pub is_apart: bool,
    /// The kept names that it stays without.
    #[serde(skip)]
    pub withheld: Vec<String>,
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
    pub agents: Vec<StatusRow>,
    /// Sessions whose roll was cut off or failed, which `restart` finishes.
    pub unfinished: Vec<String>,
    /// Sessions that `start --all` would bring back.
    pub died_with_server: Vec<String>,
    pub warnings: Vec<String>,
    /// What is out of date that no restart cures, each with its command.
    pub advice: Vec<String>,
    pub other_servers: Vec<Elsewhere>,
    /// What `--check` asks.
    #[serde(skip)]
    pub is_healthy: bool,
    #[serde(skip)]
    pub is_rolling: bool,
    #[serde(skip)]
    pub rule: Option<Rule>,
}

/// With `adopt`, found agents count as sessions, and nothing is recorded all the same.
pub async fn status(
    site: &Site,
    settings: &Settings,
    pick: Pick,
    adopt: bool,
    memory: bool,
) -> Result<Status> {
    let (admission, flag) =
        if adopt { (Admission::Picked, FlagUse::Given) } else { Default::default() };
    let request = Request {
        purpose: Purpose::Show,
        pick,
        admission,
        flag,
        reading: Reading::Picked,
        ..Request::default()
    };
    let fleet = look(site, settings, &request).await?;
    let mut status = at_one_moment(|| describe(site, settings, &fleet, memory));
    status.warnings.extend(fleet.apart_from(settings.given_source.as_ref().filter(|_| adopt)));
    status.other_servers = behind_elsewhere(site, settings, &fleet, &request).await;
    Ok(status)
}

fn describe(site: &Site, settings: &Settings, fleet: &Fleet, memory: bool) -> Status {
    let is_rolling = site.holder(Role::Roll).is_some();
    let picked = fleet.everyone().filter(|observed| observed.is_picked());
    let agents: Vec<_> = picked.clone().map(|observed| row(observed, is_rolling, memory)).collect();
    let sessions = agents[..fleet.picked().count()].to_vec();
    let count = |verdict| sessions.iter().filter(|row| row.verdict == verdict).count();
    let names = |test: &dyn Fn(&&Observed) -> bool| {
        fleet.picked().filter(test).map(|it| it.name().to_owned()).collect()
    };
    let running = fleet.picked().filter(|observed| observed.running().is_some());
    // What only found agents need does not move `--check`.
    let mut obstacles = running.clone().filter_map(|observed| observed.expected.obstacle());
    let is_blind = obstacles.clone().next().is_some()
        || !fleet.unrecorded.is_empty()
        || (running.clone().count() == 0
            && settings.default_source().is_some_and(|it| fleet.sources().require(it).is_err()));
    let is_missed = |it: &Observed| {
        matches!(it.life, Life::Lost(_))
            && it.session.registration.iter().all(|theirs| theirs.is_active)
    };

    let mut warnings = fleet.warnings();
    warnings.extend(
        fleet
            .sources()
            .failures()
            .map(|failure| format!("{}; until that is fixed, no drift can be seen", failure.cause)),
    );
    warnings.extend(
        fleet
            .unrecorded
            .iter()
            .map(|pane| format!("{}: {}", pane.tag, Skip::NoRecord(site.state.sessions()))),
    );
    warnings.extend(fleet.picked().filter_map(Observed::loss_in_killed_roll));
    warnings.extend(obstacles.find(|skip| *skip == Skip::UnknownRule).map(|skip| skip.to_string()));
    let ignored = picked.clone().filter_map(|it| Some(it.behind.ignored().next()?.to_string()));
    warnings.extend(BTreeSet::from_iter(
        picked.clone().flat_map(Observed::overrides).map(|note| note.to_string()).chain(ignored),
    ));
    let advice: BTreeSet<_> = picked
        .filter_map(|it| it.as_agent().and_then(|(agent, harness)| harness.advice(&agent)))
        .collect();
    Status {
        ok: fleet.damaged.is_empty() && fleet.unregistered.is_empty(),
        server_running: fleet.facts.is_some(),
        unmanaged: agents.iter().filter(|row| !row.managed).cloned().collect(),
        unfinished: names(&|it| !is_rolling && it.life.is_unsettled()),
        died_with_server: names(&|it| it.is_lost()),
        is_healthy: count(Verdict::Stale) == 0
            && !is_blind
            && (fleet.facts.is_some() || !fleet.picked().any(is_missed)),
        session_environment: Environments {
            configured: settings.default_source().is_some()
                || fleet.sessions().any(|it| it.session.source.is_some()),
            running: running.count(),
            stale: count(Verdict::Stale),
            unverified: count(Verdict::Unverified),
            sessions,
        },
        advice: advice.into_iter().chain(fleet.doubts()).collect(),
        rule: fleet.rule,
        other_servers: Vec::new(),
        agents,
        is_rolling,
        warnings,
    }
}

fn verdict(observed: &Observed) -> (Verdict, &'static str) {
    let stale = observed.behind.only(Filter::STALE);
    match (&observed.life, &observed.expected.basis) {
        (Life::Disputed(Skip::AmbiguousPane), _) => (Verdict::Unverified, "pane ambiguous"),
        (Life::Disputed(Skip::OtherServer(_)), _) => {
            (Verdict::Unverified, "in a server that has lost its socket")
        }
        (Life::Disputed(_), _) => (Verdict::Unverified, "record invalid"),
        (Life::Stopped, _) => (Verdict::NotRunning, "stopped"),
        (
            Life::Asleep(_)
            | Life::Quit
            | Life::Lost(_)
            | Life::Failed(_)
            | Life::Restarting(None, _),
            _,
        ) => (Verdict::NotRunning, ""),
        (Life::Running(_) | Life::Restarting(Some(_), _), basis) => match basis {
            Basis::UnknownRule => (Verdict::Unverified, "rule unknown"),
            Basis::NoSource => (Verdict::Unverified, "no source"),
            Basis::NotRead | Basis::Unusable(_) => (Verdict::Unverified, "source unusable"),
            Basis::Read(_) if !observed.is_compared => {
                (Verdict::Unverified, "environment unreadable")
            }
            Basis::Read(_) if stale.0.is_empty() => (Verdict::Fresh, ""),
            Basis::Read(_) if stale.daemon().is_some() && !stale.needs_restart() => {
                (Verdict::Stale, "in its daemon")
            }
            Basis::Read(_) => (Verdict::Stale, ""),
        },
    }
}

fn row(observed: &Observed, is_rolling: bool, memory: bool) -> StatusRow {
    let (session, running, behind) = (&observed.session, observed.running(), &observed.behind);
    let (verdict, detail) = verdict(observed);
    let managed = matches!(observed.membership, Membership::Managed | Membership::Amended);
    let is_unstored = managed && session.registration.is_none() && session.record.command.is_none();
    let details = [
        Some(behind.only(Filter::OUTDATED).to_string()),
        Some(detail.to_owned()),
        behind.ignored().next().map(|ignored| format!("see {}", ignored.file().display())),
        is_unstored.then(|| "a reboot would lose it".to_owned()),
    ];
    let details: Vec<_> = details.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    let (work, conversation) = (observed.work(), observed.last_conversation());
    let activity = work.activity();
    let rest =
        (activity == Activity::Idle).then(|| observed.rest(conversation.as_deref())).flatten();
    StatusRow {
        name: observed.name().to_owned(),
        tmux_target: observed.tmux_target(),
        verdict,
        stale: behind.names(),
        pids: running.iter().map(|running| running.main.pid()).collect(),
        pane: observed.pane().map(|pane| pane.id),
        harness: session.record.harness.clone(),
        detail: details.join("; "),
        stale_daemon: behind.only(Filter::STALE).daemon(),
        leftovers: leftovers::name(&leftovers::holding_retired(
            &session.record.leftovers,
            &observed.expected,
            None,
        )),
        activity,
        causes: behind.codes(),
        kept: observed.expected.kept_names(),
        cwd: observed.folder().display().to_string(),
        conversation,
        source: session.source.as_ref().map(Source::label),
        life: observed.life.word(is_rolling),
        managed,
        address: observed.pane().map(|pane| pane.address()),
        memory: memory.then(|| observed.memory()).flatten(),
        idle_seconds: rest.map(|rest| rest.as_secs()),
        limited: work.is_limited,
        limited_until: work.is_limited.then(|| observed.limit()?.until).flatten(),
        switched_to: session.switch.as_ref().map(Source::label),
        behind: behind.clone(),
        is_apart: !session.record.follows_default(),
        withheld: observed.expected.withheld.iter().cloned().collect(),
        has_own_source: session.own_source.is_some() && observed.membership == Membership::Managed,
    }
}
