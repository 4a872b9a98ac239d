//! `start`: a new session, or one that is down brought back on its conversation.

use std::{ffi::OsString, path::PathBuf};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Fleet, Observer,
    launcher::Order,
    panes::TAG,
    plan::{Options, Skip},
    preflight::{Preflight, Step, command::missing_program, remember},
    report::{Outcome, Report, Row},
    restart::unless_cancelled,
    roll::{Daemons, Setting, Task, seat::Seat},
    session::Session,
    survey::{Place, Seen, Survey},
    tmux::{Tmux, set_pane_option},
    wanted::{Sources, Wanted},
};
use crate::{
    control::Command,
    env::RESERVED,
    failure::{Failure, Result},
    harness::{COMMAND, CommandLine, Opening, Word, is_conversation_id},
    process::Process,
    store::record::{Origin, Record, is_session_name},
};

pub enum Request {
    /// Every session that died with its server.
    All,
    One {
        name: String,
        cwd: Option<PathBuf>,
        harness: Option<String>,
        command: Vec<OsString>,
    },
}

impl Fleet {
    pub async fn start(
        &self,
        request: Request,
        options: &Options,
        observer: &dyn Observer,
        cancel: &CancellationToken,
    ) -> Result<Report> {
        let _lock = self.lock().await?;
        let mut survey = self.settled_survey().await?;
        survey.warnings.iter().for_each(|warning| observer.warn(warning.clone()));
        let is_one = matches!(request, Request::One { .. });
        let (names, typed) = match request {
            Request::All => (
                survey
                    .sessions
                    .iter()
                    .filter(|seen| survey.died_with_server(seen))
                    .map(|seen| seen.name().to_owned())
                    .collect(),
                None,
            ),
            Request::One { name, cwd, harness, command } => {
                let (name, typed) =
                    self.admit(&mut survey, &name, cwd, harness, command, observer)?;
                (std::collections::HashSet::from([name]), typed)
            }
        };
        let chosen: Vec<_> =
            survey.sessions.iter().filter(|seen| names.contains(seen.name())).collect();
        self.check_override(chosen.iter().map(|seen| &seen.session))?;
        let mut sources = Sources::default();
        for seen in &chosen {
            unless_cancelled(cancel, self.read_for_record(&seen.session, &mut sources)).await?;
        }
        sources.warnings().into_iter().for_each(|warning| observer.warn(warning));

        let setting = Setting { fleet: self, survey: &survey, options, observer, cancel };
        let (mut report, mut tasks) =
            (Report { must_finish: true, ..Report::default() }, Vec::new());
        for seen in chosen {
            let wanted = sources
                .wanted(self, &seen.session, None)
                .unwrap_or_else(|| Wanted::new(&seen.session, None, None));
            report.fingerprints.extend(wanted.values.fingerprints());
            let task = seat(seen, &survey).and_then(|seat| match &typed {
                Some(line) => self.first_task(seen, wanted, seat, line),
                None => setting.task(seen, wanted, seat, Vec::new()),
            });
            match task {
                Ok(task) => tasks.push(task),
                Err(skip) if is_one => {
                    return Err(Failure::refusal(
                        format!("{} cannot be started", seen.name()),
                        skip,
                    ));
                }
                Err(skip) => report.rows.push(Row::of(seen, Outcome::Skipped).skipped(skip)),
            }
        }
        report.rows.iter().for_each(|row| observer.row(row));
        if !tasks.is_empty() {
            self.bring_up(setting, tasks, &mut report).await?;
        }
        setting.conclude(&mut report, &sources);
        Ok(report)
    }

    /// Checks a request for one session, and puts the session into the survey as it is to be.
    /// Gives its name, and its command if one was typed.
    fn admit(
        &self,
        survey: &mut Survey,
        name: &str,
        cwd: Option<PathBuf>,
        harness: Option<String>,
        mut command: Vec<OsString>,
        observer: &dyn Observer,
    ) -> Result<(String, Option<CommandLine>)> {
        let chosen = harness.as_deref().map(|name| self.harness_named(name)).transpose()?;
        let known = survey.get(name).map(|seen| seen.name().to_owned());
        let mut old =
            survey.sessions.extract_if(.., |seen| Some(seen.name()) == known.as_deref()).next();
        if let Some(old) =
            old.as_ref().filter(|old| matches!(old.place, Place::Running(_) | Place::Ambiguous))
        {
            return Err(Failure::refusal(
                format!("{} is already running", old.name()),
                "use `loop restart`, or choose another name",
            ));
        }
        let cwd =
            cwd.map(|cwd| self.caller.cwd.join(cwd)).map(|cwd| cwd.canonicalize().unwrap_or(cwd));
        if let Some(mut old) = old.take_if(|_| command.is_empty()) {
            if let Some(cwd) = cwd {
                old.session.record.cwd = Word::new(cwd);
            }
            if old.session.registration.is_none() && self.given_source.is_some() {
                old.session = self
                    .session(Record { source: self.given_source.clone(), ..old.session.record });
            }
            let name = old.name().to_owned();
            survey.sessions.push(old);
            return Ok((name, None));
        }
        if let (Some(Some(harness)), []) = (&chosen, &command[..]) {
            command.extend(harness.programs().first().map(OsString::from));
        }
        if command.is_empty() {
            let unknown = survey.named(name).err().map(|failure| failure.cause).unwrap_or_default();
            return Err(Failure::refusal(
                unknown,
                format!("to start a new one, give its command: `loop start {name} -- claude`"),
            ));
        } else if !is_session_name(name) {
            return Err(Failure::refusal(
                format!("{name:.100} cannot be a session's name"),
                "use up to 100 letters, digits, _ and -",
            ));
        }
        if let Some(id) = old.as_ref().and_then(|old| old.session.record.conversation.as_ref()) {
            observer.warn(format!("{name} was on conversation {id}, which this command replaces; the agent still has its transcript"));
        }
        let harness_chosen = chosen.is_some();
        let (harness, line) = match chosen {
            Some(Some(harness)) => {
                let line = harness.recognise_typed(&command);
                (Some(harness), line)
            }
            Some(None) => (None, None),
            None => self
                .harnesses
                .all()
                .iter()
                .find_map(|harness| Some((harness.clone(), harness.recognise_typed(&command)?)))
                .unzip(),
        };
        let cwd = Word::new(cwd.unwrap_or_else(|| self.caller.cwd.clone()));
        let record = Record {
            harness_chosen,
            source: self
                .given_source
                .clone()
                .or_else(|| old.as_ref()?.session.record.source.clone()),
            // Until it has lived once, `start --all` leaves it alone.
            stopped: true,
            ..Record::new(
                name,
                Origin::Started,
                harness.as_ref().map_or(COMMAND, |harness| harness.name()),
                cwd,
            )
        };
        survey.sessions.push(Seen {
            session: self.session(record),
            place: old.map_or(Place::Absent, |old| old.place),
        });
        Ok((name.to_owned(), Some(line.unwrap_or_else(|| CommandLine::split(&command, 0)))))
    }

    /// The command as it was typed, with an id for its conversation where the agent takes one.
    fn first_task<'a>(
        &self,
        seen: &'a Seen,
        wanted: Wanted,
        seat: Seat,
        line: &CommandLine,
    ) -> Result<Task<'a>, Skip> {
        let session = &seen.session;
        let (mut choice, mut conversation) = (Vec::new(), None);
        if let Some(harness) = &session.harness {
            let arguments = harness.flags().parse(&line.args);
            conversation =
                harness.named_conversation(&arguments).filter(|id| is_conversation_id(id));
            if harness.assigns_ids()
                && !arguments.flags.iter().any(|flag| harness.flags().is_dropped(&flag.name))
            {
                conversation = Some(uuid::Uuid::new_v4().to_string());
                choice = harness.arguments(
                    &Default::default(),
                    &Opening::Fresh(conversation.clone()),
                    None,
                );
            }
        }
        let mut record = remember::record(self, session, None, None, conversation.as_deref());
        record.command = remember::storable(session, line, &wanted, Some(&self.caller.env));
        remember::keep_variables(&mut record, session, &self.caller.env, &wanted);
        let cwd = record.cwd.as_path().to_owned();
        if !cwd.is_dir() {
            return Err(Skip::FolderGone(cwd));
        } else if let Some(program) = missing_program(
            line,
            &cwd,
            &wanted.apply(remember::recorded_environment(self, &record)),
            None,
        ) {
            return Err(Skip::ProgramGone(program.display().to_string()));
        }
        let words =
            |words: &[Word]| words.iter().map(|word| word.to_os_string()).collect::<Vec<_>>();
        let argv = [words(&line.head), choice, words(&line.args)].concat();
        let notes = record.command.is_none().then(|| "its command line holds a value, so it is not stored and `loop start` cannot bring it back".to_owned());
        let step = Step {
            cwd,
            argv,
            head: line.head.len(),
            base: None,
            record,
            is_fresh: true,
            mid_turn: false,
            announces: true,
            notes: notes.into_iter().collect(),
        };
        Ok(Task {
            seen,
            wanted,
            seat,
            step,
            planned: Instant::now(),
            is_first: true,
            stale: Vec::new(),
        })
    }

    async fn bring_up(
        &self,
        setting: Setting<'_>,
        tasks: Vec<Task<'_>>,
        report: &mut Report,
    ) -> Result<()> {
        unless_cancelled(setting.cancel, setting.verify(&tasks)).await?;
        self.state.check_writable()?;
        let connection = match &setting.survey.facts {
            Some(facts) => {
                setting.check_server(facts, false)?;
                self.connect(facts).await?.0
            }
            None => {
                // A server hands its environment to every pane for ever, so it is given no value.
                let mut env = self.caller.env.clone();
                let declared = tasks
                    .iter()
                    .flat_map(|task| task.wanted.handed.iter().chain(&task.wanted.absent))
                    .map(String::as_str);
                declared
                    .chain(RESERVED)
                    .filter(|name| !["PATH", "HOME"].contains(name))
                    .for_each(|name| env.remove(name));
                self.start_server(&env).await?
            }
        };
        let tmux = Tmux::of(&connection);
        let work = async {
            // A session that moves to a pane of its own gives up the one it was adopted in.
            for task in tasks.iter().filter(|task| task.seat.pane().is_none()) {
                tmux.run_all(task.seen.pane().map(|pane| set_pane_option(pane.id, TAG, None)))
                    .await?;
            }
            let pid = tmux
                .run(Command::new("display-message").word("-p").word("#{pid}").public_reply())
                .await?
                .text();
            setting
                .roll(
                    tasks,
                    &tmux,
                    pid.parse().ok().and_then(Process::find),
                    &Daemons::default(),
                    report,
                )
                .await
        };
        let result = work.await;
        connection.close().await;
        result
    }

    /// What a launcher runs when no roll answers it: the session as its record has it, on the
    /// source's current values over the pane's own environment.
    pub async fn order_from_record(&self, name: &str) -> Result<Order> {
        let survey = self.survey_of(None, Vec::new());
        let seen = survey.named(name)?;
        let Session { record, .. } = &seen.session;
        if let Some(process) = record
            .intent
            .iter()
            .flat_map(|intent| &intent.stopping)
            .find(|process| process.is_alive())
        {
            return Err(Failure::refusal(
                format!("{name} is still running as process {}", process.pid),
                "run `loop restart` instead",
            ));
        }
        let mut sources = Sources::default();
        self.read_for_record(&seen.session, &mut sources).await?;
        let wanted = sources
            .wanted(self, &seen.session, None)
            .unwrap_or_else(|| Wanted::new(&seen.session, None, None));
        let preflight = Preflight {
            fleet: self,
            survey: &survey,
            options: &Options::default(),
            seen,
            wanted: &wanted,
        };
        let step = preflight
            .step(None)
            .map_err(|skip| Failure::refusal(format!("{name} cannot be started"), skip))?;
        let mut env = self.caller.env.clone();
        env.overlay(&remember::recorded_environment(self, record));
        Ok(Order { cwd: step.cwd, env: wanted.apply(env), argv: step.argv })
    }
}

/// Its own pane where that is dead, and otherwise a new tmux session.
fn seat(seen: &Seen, survey: &Survey) -> Result<Seat, Skip> {
    let target = seen.session.tmux_target();
    match &seen.place {
        Place::Vacant(pane) if pane.pid.is_none() => Ok(Seat::Pane { pane: pane.id, ended: None }),
        _ if target.is_empty() => Err(Skip::Flawed("it has no tmuxTarget")),
        _ if survey.panes.iter().any(|pane| pane.sessions.contains(&target)) => {
            Err(Skip::NameTaken(target))
        }
        _ => Ok(Seat::New),
    }
}
