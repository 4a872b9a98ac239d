//! The whole fleet, from one look at tmux and one at `/proc`.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::{
    Observed, Sources, Whereabouts, adoption,
    locate::{Job, agent_in, whereabouts},
    sessions,
    survey::{Survey, ask_tmux},
};
use crate::{
    argv::launcher_arguments,
    control::{DEADLINE, Facts},
    env::Source,
    failure::{Failure, Result},
    harness::at_one_moment,
    model::{Options, Session, Settings, Site, Skip, Tally},
    process::{Process, Stat, Table, Terminal},
    secrecy::without_value,
    store::record::{Origin, is_session_name},
    tmux::Pane,
};

pub struct Observation {
    /// `None` where no server is running.
    pub facts: Option<Facts>,
    pub server: Option<Process>,
    pub panes: Vec<Rc<Pane>>,
    pub table: Rc<Table>,
    pub taken: Instant,
    pub sessions: Vec<Observed>,
    /// Known agents that nobody has adopted, each as the session that it would become.
    pub found: Vec<Observed>,
    /// Those that the records name.
    pub conversations: HashSet<String>,
    /// One for each record that could not be read.
    pub warnings: Vec<String>,
    /// The panes of agents that were managed under records which this run has not found.
    pub unrecorded: Vec<Rc<Pane>>,
}

/// Looks with a plain call, which attaches nothing.
pub async fn observe(site: &Site, settings: &Settings) -> Result<Observation> {
    let (facts, panes) = ask_tmux(site).await?;
    Ok(Observation::of(site, settings, facts, panes))
}

/// Looks once the launchers that a killed roll left have started their sessions.
pub async fn observe_settled(site: &Site, settings: &Settings) -> Result<Observation> {
    let deadline = Instant::now() + DEADLINE;
    loop {
        let now = observe(site, settings).await?;
        if !now.sessions.iter().any(|observed| now.is_launching(observed))
            || Instant::now() > deadline
        {
            return Ok(now);
        }
        sleep(Duration::from_millis(100)).await;
    }
}

/// Looks again after a roll, and counts each session against the source that it had `before`. A
/// source flag holds for found agents only if the run was about the whole fleet.
pub async fn recount(
    site: &Site,
    settings: &Settings,
    before: &Observation,
    sources: &Sources,

    is_whole: bool,
    options: &Options,
) -> Tally {
    let Ok(mut now) = observe(site, settings).await else {
        return Tally { unchecked: before.sessions.len(), ..Tally::default() };
    };
    let used: HashMap<_, _> =
        before.sessions.iter().map(|old| (old.name(), &old.session.source)).collect();
    for observed in &mut now.sessions {
        if let Some(&source) = used.get(observed.name()) {
            observed.session.source.clone_from(source);
        }
    }
    if !is_whole && settings.given_source.is_some() {
        now.found
            .iter_mut()
            .for_each(|found| found.session.put_on(settings.config.source.as_ref()));
    }
    // A file may have been rotated again meanwhile. A command is not asked twice.
    let (mut sources, everyone) = (sources.on_demand(), || now.sessions.iter().chain(&now.found));
    let all = everyone().filter_map(|observed| observed.session.source.as_ref());
    let is_at_hand = |source: &Source| !source.is_on_demand() || sources.get(source).is_some();
    let all: Vec<_> =
        all.filter(|source| source.layers().iter().all(is_at_hand) && !options.keep_env).collect();
    sources.read(all).await;
    now.compare(&sources);
    if options.outdated {
        now.read_changes(settings);
    }
    now.tally()
}

impl Observation {
    pub fn of(
        site: &Site,
        settings: &Settings,
        facts: Option<Facts>,
        panes: Vec<Rc<Pane>>,
    ) -> Self {
        Self::of_survey(settings, Survey::after(site, settings, facts, panes))
    }

    pub fn of_survey(settings: &Settings, survey: Survey) -> Self {
        let Survey { facts, panes, sessions, warnings, table, taken } = survey;
        let (mut tagged, mut untagged) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for pane in &panes {
            if pane.tag.is_empty() {
                pane.sessions
                    .iter()
                    .for_each(|name| untagged.entry(&**name).or_default().push(pane));
            } else {
                tagged.entry(&*pane.tag).or_default().push(pane);
            }
        }
        let (harnesses, mut claimed) = (settings.harnesses.all(), HashSet::new());
        let names: HashSet<_> = sessions.iter().map(|session| session.name().to_owned()).collect();
        let conversations =
            sessions.iter().filter_map(|session| session.record.conversation.clone()).collect();
        let server = facts.as_ref().and_then(|facts| Some(table.get(facts.pid)?.process));
        let find = |session: Session| {
            // A pane is tagged only after its record is stored.
            let by_process = || {
                let process = session.record.process.filter(|process| table.has(*process))?;
                let is_around = |pane: &&Rc<Pane>| {
                    !names.contains(&pane.tag)
                        && table.lineage(process.pid).any(|stat| Some(stat.pid()) == pane.pid)
                };
                Some(vec![panes.iter().find(is_around)?])
            };
            let candidates = (tagged.remove(session.name()))
                .or_else(|| untagged.remove(&*session.tmux_target()))
                .or_else(by_process);
            let found = match session.record.process.zip(session.record.server) {
                Some((process, own))
                    if Some(own) != server && table.has(own) && table.has(process) =>
                {
                    Whereabouts::Disputed(Skip::OtherServer(own.pid))
                }
                _ => whereabouts(&table, &session, &candidates.unwrap_or_default(), harnesses),
            };
            let mut observed = Observed::new(session, found).placed(settings);
            if observed.pane().is_some_and(|pane| !claimed.insert(pane.id)) {
                observed.whereabouts = Whereabouts::Disputed(Skip::AmbiguousPane);
            }
            observed
        };
        let sessions: Vec<_> = sessions.into_iter().map(find).collect();
        if let Some(deployment) = &settings.deployment {
            deployment.settled.set(settings.config.the_loop_rule.or(deployment.settled.get()));
            deployment.shown.set(sessions::shown_rule(&sessions).or(deployment.shown.get()));
        }
        // A pane keeps its tag when the-loop closes its session.
        let is_missed = |pane: &&Rc<Pane>| {
            tagged.contains_key(&*pane.tag)
                && !claimed.contains(&pane.id)
                && (is_session_name(&pane.tag) || settings.deployment.is_none())
                && agent_in(&table, pane, harnesses, None).is_some()
        };
        let unrecorded = panes.iter().filter(is_missed).cloned().collect();
        let (table, found) = (Rc::new(table), Vec::new());
        let now = Self {
            facts,
            server,
            panes,
            table,
            taken,
            sessions,
            found,
            conversations,
            warnings,
            unrecorded,
        };
        Self { found: adoption::find(settings, &now), ..now }
    }

    /// What the records alone say, for when tmux does not answer.
    pub fn of_records(site: &Site, settings: &Settings) -> Self {
        Self::of(site, settings, None, Vec::new())
    }

    /// Puts the sessions that `pick` accepts on the source that a flag gives, for this run.
    pub fn override_source(
        &mut self,
        given: Option<&Source>,
        pick: impl Fn(&Observed) -> bool,
    ) -> Result<()> {
        let Some(given) = given else { return Ok(()) };
        let mut picked: Vec<_> =
            self.sessions.iter_mut().filter(|observed| pick(observed)).collect();
        sessions::common_source(picked.iter().map(|observed| &observed.session))?;
        picked.iter_mut().for_each(|observed| observed.session.put_on(Some(given)));
        Ok(())
    }

    pub fn compare(&mut self, sources: &Sources) {
        let everyone = self.sessions.iter_mut().chain(&mut self.found);
        at_one_moment(|| everyone.for_each(|observed| observed.compare(sources, &[])));
    }

    /// Sessions, and then found agents.
    pub fn everyone(&self) -> impl Iterator<Item = &Observed> + Clone {
        self.sessions.iter().chain(&self.found)
    }

    pub fn read_changes(&self, settings: &Settings) {
        at_one_moment(|| {
            for observed in self.everyone() {
                observed.read_changes(settings, &self.table);
            }
        });
    }

    /// What [`Self::read_changes`] could not tell, with its cure.
    pub fn doubts(&self) -> Vec<String> {
        let logins = self.everyone().filter_map(|it| it.changes()?.doubtful_login.as_ref());
        let tell = |file: &std::path::PathBuf| {
            format!(
                "{} was rewritten before loop first saw it, so a change of account would not show; if you made one, run `codex app-server daemon restart`",
                file.display()
            )
        };
        BTreeSet::from_iter(logins).into_iter().map(tell).collect()
    }

    pub fn tally(&self) -> Tally {
        let is_unchecked = |observed: &&Observed| {
            (observed.running().is_some() || observed.dispute().is_some())
                && observed.drift.is_none()
        };
        let names = |pick: fn(&Observed) -> bool| {
            self.sessions
                .iter()
                .filter(|observed| pick(observed))
                .map(|observed| observed.name().to_owned())
                .collect()
        };
        Tally {
            stale: names(Observed::is_stale),
            outdated: names(Observed::is_outdated),
            found_outdated: self.found.iter().filter(|found| found.is_outdated()).count(),
            keeping: self
                .everyone()
                .filter(|observed| {
                    observed.running().is_some() && !observed.expected.kept_names().is_empty()
                })
                .count(),
            is_compared: self.everyone().any(|observed| observed.expected.source.is_some()),
            found_stale: self.found.iter().filter(|found| found.is_stale()).count(),
            unchecked: self.sessions.iter().chain(&self.found).filter(is_unchecked).count(),
        }
    }

    /// The session with this name, ref or pane id.
    pub fn get(&self, name: &str) -> Option<&Observed> {
        let all = || self.sessions.iter();
        all()
            .find(|observed| observed.name() == name)
            .or_else(|| all().find(|observed| observed.answers_to(name)))
    }

    /// Like [`Self::get`], but an unknown name is a refusal that suggests the nearest.
    pub fn named(&self, name: &str) -> Result<&Observed> {
        self.get(name).ok_or_else(|| {
            if let Some(pane) =
                self.found.iter().find(|found| found.answers_to(name)).and_then(Observed::pane)
            {
                let cure = format!("take it on with `loop adopt {}`", pane.id);
                return Failure::refusal(format!("the agent in {} is not managed", pane.id), cure);
            }
            let typed = format!("{:.200}", without_value(name));
            let names = self.sessions.iter().map(Observed::name);
            let cure = match names.min_by_key(|known| strsim::damerau_levenshtein(known, &typed)) {
                Some(nearest) => {
                    format!("the nearest is {nearest}, and `loop status` lists them all")
                }
                None => "none is managed yet: run `loop adopt --all`".into(),
            };
            Failure::refusal(format!("no session is called {typed}"), cure)
        })
    }

    /// `loop` itself, its parent, and so on upwards.
    pub fn own_lineage(&self) -> impl Iterator<Item = &Stat> {
        self.table.lineage(std::process::id().cast_signed())
    }

    /// Whether stopping this job would stop `loop` too.
    pub fn runs_loop(&self, job: &Job) -> bool {
        self.own_lineage().any(|stat| {
            stat.process == job.root.process
                || (job.shell.is_none() && stat.session == job.leader.pid)
        })
    }

    /// Whether a launcher is at work in the pane of an interrupted session, or is about to be.
    fn is_launching(&self, Observed { session, whereabouts, .. }: &Observed) -> bool {
        let Whereabouts::Vacant(pane) = whereabouts else { return false };
        let is_launcher = |stat: &&Stat| {
            // The command line reads as empty in the middle of an exec.
            let argv = stat.process.argv();
            let is_unborn = stat.pid() == stat.group && !stat.has_execed;
            let has_become_agent =
                session.harness.iter().any(|harness| harness.recognise(&argv).is_some());
            is_unborn || has_become_agent || argv.is_empty() || launcher_arguments(&argv).is_some()
        };
        let shell = session.intent().and_then(|intent| intent.shell);
        session.record.is_interrupted()
            && (pane.pid.is_some_and(|pid| self.table.family(pid).iter().any(is_launcher))
                || shell.is_some_and(|shell| self.has_line_to_run(pane, shell)))
    }

    /// Whether a line waits behind a slow prompt, or has been taken up since the table was read.
    fn has_line_to_run(&self, pane: &Pane, shell: Process) -> bool {
        let is_unread = Terminal::open(&pane.terminal).and_then(|terminal| terminal.has_input());
        let has_moved_on = |(then, now): (&Stat, Stat)| {
            // `/proc` is listed before its rows are read, so a row can name a job that is not listed.
            let is_job_unlisted = self.table.get(now.foreground).is_none();
            now.is_running() || now.foreground != then.foreground || is_job_unlisted
        };
        is_unread.unwrap_or(false)
            || self.table.get(shell.pid).zip(shell.stat()).is_some_and(has_moved_on)
    }

    /// Whether it ran under a server that has since ended, and nobody stopped it.
    pub fn died_with_server(&self, observed: &Observed) -> bool {
        let record = &observed.session.record;
        matches!(observed.whereabouts, Whereabouts::Absent | Whereabouts::Vacant(_))
            && record.origin != Origin::Registered
            && !record.stopped
            && record.server.is_some_and(|server| Some(server) != self.server)
    }
}
