//! `adopt`: takes on processes that were started by hand. It tags their panes, and no more.

use std::{collections::HashSet, rc::Rc};

use serde::Serialize;

use super::{
    Fleet, Observer,
    locate::{Job, Running, agent_in},
    panes::{Pane, TAG},
    plan::Options,
    preflight::{Preflight, remember},
    sources::Sources,
    survey::{Place, Seen, Survey},
    tmux::set_pane_option,
    wanted::Wanted,
};
use crate::{
    control::PaneId,
    failure::{Failure, Result},
    harness::{COMMAND, CommandLine, Word},
    store::{
        events::Event,
        record::{Origin, Record, is_name_character, is_session_name},
    },
};

pub struct Request {
    /// Empty takes every known agent that is not yet managed.
    pub panes: Vec<String>,
    pub name: Option<String>,
    pub harness: Option<String>,
    pub dry_run: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    #[serde(rename = "ref")]
    pub name: String,
    pub tmux_target: String,
    pub pane: PaneId,
    pub pid: i32,
    pub harness: String,
    /// The names that a restart would add, and those that it would change or remove.
    pub adds: Vec<String>,
    pub changes: Vec<String>,
    /// What a restart would have to say, such as why it would skip this session.
    pub detail: String,
}

impl Fleet {
    pub async fn adopt(&self, request: &Request, observer: &dyn Observer) -> Result<Vec<Adopted>> {
        let _lock = if request.dry_run { None } else { Some(self.lock().await?) };
        let survey = self.survey().await?;
        survey.warnings.iter().for_each(|warning| observer.warn(warning.clone()));
        let panes = self.panes_to_adopt(request, &survey)?;
        let mut taken: HashSet<_> =
            survey.sessions.iter().map(|seen| seen.name().to_owned()).collect();
        let mut sources = Sources::default();
        let (mut adopted, mut sessions) = (Vec::new(), Vec::new());
        for pane in &panes {
            let mut seen = self.take_on(pane, request, &survey, &panes, &mut taken)?;
            self.read_for_record(&seen.session, &mut sources).await?;
            adopted.extend(self.complete(&mut seen, &survey, &sources));
            sessions.push(seen);
        }
        sources.warnings().into_iter().for_each(|warning| observer.warn(warning));
        if sessions.iter().any(|seen| seen.session.own_source.is_none()) {
            observer.warn("no source of values is configured, so no drift can be seen; adopt the pane again with --env-file or --env-command".into());
        }
        if let Some(facts) =
            survey.facts.as_ref().filter(|_| !request.dry_run && !sessions.is_empty())
        {
            self.state.claim()?;
            let store = async |tmux: &super::tmux::Tmux| -> Result<()> {
                for (seen, pane) in sessions.iter().zip(&panes) {
                    // A tag without a record means nothing, so the tag goes first.
                    tmux.run(set_pane_option(pane.id, TAG, Some(seen.name()))).await?;
                    self.state.save(&seen.session.record).await?;
                    if let Some(old) =
                        survey.get(&pane.id.to_string()).filter(|old| old.name() != seen.name())
                    {
                        self.state.hand_on(old.name(), seen.name())?;
                    }
                    self.log(Event::Adopted, &seen.session, pane.session());
                }
                Ok(())
            };
            self.connected(facts, store).await??;
        }
        Ok(adopted)
    }

    fn panes_to_adopt<'a>(
        &self,
        request: &Request,
        survey: &'a Survey,
    ) -> Result<Vec<&'a Rc<Pane>>> {
        let named = |name: &String| {
            let by_id = survey.panes.iter().find(|pane| name.parse() == Ok(pane.id));
            let in_session: Vec<_> =
                survey.panes.iter().filter(|pane| pane.sessions.contains(name)).collect();
            by_id
                .or_else(|| survey.get(name)?.pane())
                .or((in_session.len() == 1).then(|| in_session[0]))
                .ok_or_else(|| {
                    Failure::refusal(
                        format!("{name:.100} does not name one pane"),
                        "give a pane id such as %3; `tmux list-panes -a` lists them",
                    )
                })
        };
        let mut panes = match &request.panes[..] {
            [] => survey.unmanaged(self).into_iter().map(|(pane, ..)| pane).collect(),
            names => names.iter().map(named).collect::<Result<Vec<_>>>()?,
        };
        let mut unique = HashSet::new();
        panes.retain(|pane| unique.insert(pane.id));
        if request.name.is_some() && panes.len() > 1 {
            return Err(Failure::refusal(
                "--name can name only one pane",
                "adopt them one at a time",
            ));
        }
        Ok(panes)
    }

    /// Finds what runs in a pane, and makes a session of it.
    fn take_on(
        &self,
        pane: &Rc<Pane>,
        request: &Request,
        survey: &Survey,
        all: &[&Rc<Pane>],
        taken: &mut HashSet<String>,
    ) -> Result<Seen> {
        let old = survey.get(&pane.id.to_string());
        if let Some(old) = old.filter(|old| old.session.registration.is_some()) {
            return Err(Failure::refusal(
                format!("{} is the-loop's session {}", pane.id, old.name()),
                "it is managed already; change its source in the-loop's config",
            ));
        }
        // Naming a running session again changes its source, and nothing else unless asked.
        let kept = old.filter(|old| old.running().is_some() && request.harness.is_none());
        let harness_name = request.harness.as_ref().or(kept.map(|old| &old.session.record.harness));
        let chosen = harness_name.map(|name| self.harness_named(name)).transpose()?;
        let found = agent_in(
            &survey.table,
            pane,
            chosen.as_ref().map_or(self.harnesses.all(), Option::as_slice),
            old.and_then(|old| old.session.record.process),
        );
        let harness =
            found.as_ref().map(|(found, _)| Rc::clone(&found.harness)).or(chosen.flatten());
        let running = match (found, kept.and_then(Seen::running)) {
            (Some((found, job)), _) => Running::of_agent(pane, found, job),
            (None, Some(running)) => Running::of_job(pane, running.job.clone()),
            (None, None) => Running::of_job(
                pane,
                Job::foreground(&survey.table, pane).ok_or_else(|| {
                    Failure::refusal(
                        format!("nothing runs in {}, or only a shell", pane.id),
                        "start the program there, then adopt it",
                    )
                })?,
            ),
        };
        let name = match (&request.name, old) {
            (Some(name), _) if !is_session_name(name) => {
                return Err(Failure::refusal(
                    format!("{name:.100} cannot be a session's name"),
                    "use up to 100 letters, digits, _ and -",
                ));
            }
            (Some(name), _) if taken.contains(name) && old.is_none_or(|old| old.name() != name) => {
                return Err(Failure::refusal(
                    format!("a session is already called {name}"),
                    format!("choose another name, or run `loop stop {name} --forget`"),
                ));
            }
            (Some(name), _) => name.clone(),
            (None, Some(old)) => old.name().to_owned(),
            (None, None) => default_name(&running, survey, all, taken),
        };
        self.state.check_replaceable(&name)?;
        taken.insert(name.clone());
        let harness_name = harness.as_ref().map_or(COMMAND, |harness| harness.name());
        let mut record = kept.map_or_else(
            || Record::new("", Origin::Adopted, harness_name, Word::new(&running.cwd)),
            |old| old.session.record.clone(),
        );
        record.name = name;
        record.harness_chosen |= request.harness.is_some();
        record.source = self.given_source.clone().or_else(|| old?.session.record.source.clone());
        record.server = survey.server;
        if running.line.is_none() && record.command.is_none() {
            record.command = Some(CommandLine::of_unknown(&running.main.process.argv()));
        }
        Ok(Seen { session: self.session(record), place: Place::Running(Box::new(running)) })
    }

    /// Fills the record in from the process, and says what a restart would do.
    fn complete(&self, seen: &mut Seen, survey: &Survey, sources: &Sources) -> Option<Adopted> {
        let (session, running) = (&seen.session, seen.running()?);
        let held = running.env.as_ref();
        let wanted =
            sources.wanted(self, session, held).unwrap_or_else(|| Wanted::new(session, None, held));
        let conversation = seen.conversation(survey).and_then(Result::ok);
        let mut record = remember::record(
            self,
            &survey.table,
            session,
            Some(running),
            Some(&wanted),
            conversation.as_deref(),
        );
        record.names = wanted.handed.iter().chain(&wanted.absent).cloned().collect();
        let detail = match (Preflight {
            fleet: self,
            survey,
            options: &Options::default(),
            seen,
            wanted: &wanted,
        })
        .step(None)
        {
            Ok(step) => step.all_notes().join("; "),
            Err(skip) => format!("a restart would skip it for now: {skip}"),
        };
        let stale = held.map(|held| wanted.stale(held)).unwrap_or_default();
        let (changes, adds) =
            stale.into_iter().partition(|name| held.is_some_and(|held| held.get(name).is_some()));
        let adopted = Adopted {
            name: record.name.clone(),
            tmux_target: seen.tmux_target(),
            pane: running.pane.id,
            pid: running.main.pid(),
            harness: record.harness.clone(),
            adds,
            changes,
            detail,
        };
        seen.session.record = record;
        Some(adopted)
    }
}

/// The tmux session's name, or the folder's where that is a number or is shared, made unique.
fn default_name(
    running: &Running,
    survey: &Survey,
    adopting: &[&Rc<Pane>],
    taken: &HashSet<String>,
) -> String {
    let session = running.pane.session();
    let mut managed = adopting.iter().copied().chain(survey.sessions.iter().filter_map(Seen::pane));
    let is_shared = managed.any(|other| other.id != running.pane.id && other.session() == session);
    let folder = running.cwd.file_name().unwrap_or_default().to_string_lossy();
    let wish = if is_shared || session.bytes().all(|byte| byte.is_ascii_digit()) {
        &*folder
    } else {
        session
    };
    let clean = wish
        .split(|c| !is_name_character(c))
        .filter(|piece| !piece.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    let stem = format!(
        "{:.80}",
        Some(clean.trim_start_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("agent")
    );
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    [stem.clone()]
        .into_iter()
        .chain(numbered)
        .find(|name| !taken.contains(name))
        .unwrap_or_default()
}
