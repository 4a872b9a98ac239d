//! Where each session is, from one look at tmux and one at `/proc`. Nothing is changed.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{
    Fleet, launcher,
    locate::{Found, Job, Running, agent_in, was_started_as},
    panes::{self, Pane},
    plan::Skip,
    secrets::without_value,
    session::Session,
};
use crate::{
    control::{DEADLINE, Facts, PaneId},
    failure::{Failure, Result},
    harness::Doubt,
    process::{Process, Stat, Table},
    store::{
        record::{Origin, is_session_name},
        the_loop::normalise_ref,
    },
};

pub struct Survey {
    /// `None` where no server is running.
    pub facts: Option<Facts>,
    pub server: Option<Process>,
    pub panes: Vec<Rc<Pane>>,
    pub table: Rc<Table>,
    pub taken: Instant,
    pub sessions: Vec<Seen>,
    /// Those that the records name.
    pub conversations: HashSet<String>,
    /// One for each record that could not be read.
    pub warnings: Vec<String>,
}

pub struct Seen {
    pub session: Session,
    pub place: Place,
}

pub enum Place {
    Absent,
    /// A pane may be its own, but that cannot be relied on, for this reason.
    Disputed(Skip),
    /// It has a pane, which is dead or runs something else.
    Vacant(Rc<Pane>),
    Running(Box<Running>),
}

impl Seen {
    pub fn name(&self) -> &str {
        self.session.name()
    }

    pub fn running(&self) -> Option<&Running> {
        if let Place::Running(running) = &self.place { Some(running) } else { None }
    }

    pub fn pane(&self) -> Option<&Rc<Pane>> {
        match &self.place {
            Place::Vacant(pane) => Some(pane),
            Place::Running(running) => Some(&running.pane),
            Place::Absent | Place::Disputed(_) => None,
        }
    }

    /// The conversation that it is on now. `None` unless it is a running agent.
    pub fn conversation(&self, survey: &Survey) -> Option<Result<String, Doubt>> {
        let (running, harness) = self.running().zip(self.session.harness.as_deref())?;
        let agent = running.agent(&survey.table, &running.pane.title);
        Some(running.conversation(&self.session, harness, &agent, &survey.conversations))
    }

    /// Why nothing can be done to a session that is not running.
    pub fn why_not_running(&self) -> Skip {
        if let Place::Disputed(skip) = &self.place { skip.clone() } else { Skip::NotRunning }
    }

    /// The tmux session that it is in, or would be given.
    pub fn tmux_target(&self) -> String {
        let own = self.session.tmux_target();
        self.pane()
            .filter(|pane| !pane.sessions.contains(&own))
            .map_or(own, |pane| pane.session().to_owned())
    }
}

impl Fleet {
    /// Surveys with a plain call, which attaches nothing.
    pub(super) async fn survey(&self) -> Result<Survey> {
        let look = self.server.look(Some(panes::query())).await?;
        let panes = panes::parse(look.iter().flat_map(|look| &look.lines).map(String::as_str));
        Ok(self.survey_of(look.map(|look| look.facts), panes))
    }

    /// A survey, once the launchers that a killed roll left have started their sessions.
    pub(super) async fn settled_survey(&self) -> Result<Survey> {
        let deadline = Instant::now() + DEADLINE;
        loop {
            let survey = self.survey().await?;
            if !survey.sessions.iter().any(|seen| survey.is_launching(seen))
                || Instant::now() > deadline
            {
                return Ok(survey);
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub(super) fn survey_of(&self, facts: Option<Facts>, panes: Vec<Rc<Pane>>) -> Survey {
        let (sessions, warnings) = self.sessions();
        let (taken, table) = (Instant::now(), Table::read());
        let (mut tagged, mut untagged) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for pane in &panes {
            if pane.tag.is_empty() {
                pane.sessions
                    .iter()
                    .for_each(|name| untagged.entry(name.as_str()).or_default().push(pane));
            } else {
                tagged.entry(pane.tag.as_str()).or_default().push(pane);
            }
        }
        let mut claimed = HashSet::new();
        let mut see = |session: Session| {
            let candidates = match tagged.get(session.name()) {
                Some(panes) => panes.clone(),
                None => untagged.remove(session.tmux_target().as_str()).unwrap_or_default(),
            };
            let place = place(&table, &session, &candidates);
            let mut seen = Seen { session, place };
            if seen.pane().is_some_and(|pane| !claimed.insert(pane.id)) {
                seen.place = Place::Disputed(Skip::Ambiguous);
            }
            seen
        };
        let conversations =
            sessions.iter().filter_map(|session| session.record.conversation.clone()).collect();
        let sessions = sessions.into_iter().map(&mut see).collect();
        let server = facts.as_ref().and_then(|facts| Some(table.get(facts.pid)?.process));
        Survey {
            facts,
            server,
            panes,
            table: Rc::new(table),
            taken,
            sessions,
            conversations,
            warnings,
        }
    }
}

/// The pane tagged with its name; failing that, the one pane of its tmux session that runs it.
fn place(table: &Table, session: &Session, candidates: &[&Rc<Pane>]) -> Place {
    if let Some(flaw) = session.registration.as_ref().and_then(|registration| registration.flaw) {
        return if candidates.is_empty() {
            Place::Absent
        } else {
            Place::Disputed(Skip::Flawed(flaw))
        };
    }
    let mut places = candidates.iter().filter_map(|&pane| {
        let is_tagged = pane.tag == session.name();
        let runs_harness = || {
            let by_process = || agent_in(table, pane, session.harness.as_slice(), None).is_some();
            session
                .harness
                .as_ref()
                .is_some_and(|harness| was_started_as(pane, &**harness) || by_process())
        };
        let is_recorded =
            || pane.pid.is_some() && session.record.process.map(|process| process.pid) == pane.pid;
        // An adopted pane is known by its tag alone. Nothing is read of a pane that is not ours.
        let is_ours = is_tagged
            || (session.record.origin != Origin::Adopted && (runs_harness() || is_recorded()));
        is_ours.then(|| {
            Running::find(table, pane, session)
                .map_or(Place::Vacant(Rc::clone(pane)), |running| Place::Running(Box::new(running)))
        })
    });
    match (places.next(), places.next()) {
        (None, _) => Place::Absent,
        (Some(place), None) => place,
        (Some(_), Some(_)) => Place::Disputed(Skip::Ambiguous),
    }
}

impl Survey {
    /// The session with this name, ref or pane id.
    pub fn get(&self, name: &str) -> Option<&Seen> {
        let (name, pane) = (normalise_ref(name), name.parse::<PaneId>().ok());
        let is_ref = |seen: &&Seen| {
            seen.session.registration.is_some() && seen.name().eq_ignore_ascii_case(&name)
        };
        let is_pane = |seen: &&Seen| pane.is_some() && seen.pane().map(|own| own.id) == pane;
        self.sessions
            .iter()
            .find(|seen| seen.name() == name)
            .or_else(|| self.sessions.iter().find(|seen| is_ref(seen) || is_pane(seen)))
    }

    /// Like [`Self::get`], but an unknown name is a refusal that suggests the nearest.
    pub fn named(&self, name: &str) -> Result<&Seen> {
        self.get(name).ok_or_else(|| {
            let typed: String = without_value(name.as_ref()).chars().take(200).collect();
            let nearest = self
                .sessions
                .iter()
                .map(Seen::name)
                .min_by_key(|known| strsim::damerau_levenshtein(known, &typed));
            let cure = match nearest {
                Some(nearest) => {
                    format!("the nearest is {nearest}, and `loop status` lists them all")
                }
                None => "none is managed yet: run `loop adopt --all` or `loop start`".into(),
            };
            Failure::refusal(format!("no session is called {typed}"), cure)
        })
    }

    /// Known agents in panes that no session runs in, or is to come back to.
    pub fn unmanaged(&self, fleet: &Fleet) -> Vec<(&Rc<Pane>, Found, Job)> {
        let holds_pane = |seen: &&Seen| {
            seen.running().is_some()
                || seen.session.registration.is_some()
                || seen.session.record.intent.is_some()
        };
        let owned: HashSet<_> = self
            .sessions
            .iter()
            .filter(holds_pane)
            .filter_map(|seen| Some(seen.pane()?.id))
            .collect();
        let disputed: HashSet<_> = self
            .sessions
            .iter()
            .filter(|seen| matches!(seen.place, Place::Disputed(Skip::Ambiguous)))
            .map(Seen::tmux_target)
            .collect();
        let free = self
            .panes
            .iter()
            .filter(|pane| !owned.contains(&pane.id) && !disputed.contains(pane.session()));
        free.filter_map(|pane| {
            agent_in(&self.table, pane, fleet.harnesses.all(), None)
                .map(|(found, job)| (pane, found, job))
        })
        .collect()
    }

    /// The panes of agents that were managed under records which this run has not found.
    pub fn unrecorded(&self, fleet: &Fleet) -> Vec<&Rc<Pane>> {
        // A pane keeps its tag when the-loop closes its session.
        let is_missed =
            |tag: &str| !tag.is_empty() && (is_session_name(tag) || fleet.deployment.is_none());
        let has_agent =
            |pane: &Pane| agent_in(&self.table, pane, fleet.harnesses.all(), None).is_some();
        let known: HashSet<_> = self.sessions.iter().map(Seen::name).collect();
        self.panes
            .iter()
            .filter(|pane| !known.contains(&*pane.tag) && is_missed(&pane.tag) && has_agent(pane))
            .collect()
    }

    /// `loop` itself, its parent, and so on upwards.
    pub fn own_lineage(&self) -> impl Iterator<Item = &Stat> {
        self.table.lineage(std::process::id().cast_signed())
    }

    /// Whether a launcher is at work in the pane of an interrupted session, or was a moment ago.
    fn is_launching(&self, seen: &Seen) -> bool {
        let Place::Vacant(pane) = &seen.place else { return false };
        let is_launcher = |stat: &&Stat| {
            // The command line reads as empty in the middle of an exec.
            let argv = stat.process.argv();
            let is_unborn = stat.pid() == stat.group && !stat.has_execed;
            let has_become_agent = seen
                .session
                .harness
                .as_ref()
                .is_some_and(|harness| harness.recognise(&argv).is_some());
            is_unborn || has_become_agent || argv.is_empty() || launcher::arguments(&argv).is_some()
        };
        seen.session.record.is_interrupted()
            && pane.pid.is_some_and(|pid| self.table.family(pid).iter().any(is_launcher))
    }

    /// Whether it ran under a server that has since ended, and nobody stopped it.
    pub fn died_with_server(&self, seen: &Seen) -> bool {
        let record = &seen.session.record;
        let is_down = matches!(seen.place, Place::Absent | Place::Vacant(_));
        is_down
            && record.origin != Origin::Registered
            && !record.stopped
            && record.server.is_some()
            && record.server != self.server
    }
}
