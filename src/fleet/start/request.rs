//! What `start NAME` asks for, and the step of a command that is run for the first time.

use std::{ffi::OsString, path::PathBuf};

use crate::{
    failure::{Failure, Result},
    fleet::{
        Fleet, Observer,
        plan::Skip,
        preflight::{Step, command::missing_program, remember},
        roll::{Task, seat::Seat},
        secrets::{Secrets, without_value},
        survey::{Place, Seen, Survey},
        wanted::Wanted,
    },
    harness::{COMMAND, CommandLine, Opening, Word, is_conversation_id},
    store::record::{Origin, Record, is_session_name},
};

impl Fleet {
    /// Checks a request for one session, and puts the session into the survey as it is to be.
    /// Gives its name, and its command if one was typed.
    pub(super) fn admit(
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
        if let Some(old) = old
            .as_ref()
            .filter(|old| matches!(old.place, Place::Running(_) | Place::Disputed(Skip::Ambiguous)))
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
        if !is_session_name(name) {
            return Err(Failure::refusal(
                format!("{:.100} cannot be a session's name", without_value(name.as_ref())),
                "use up to 100 letters, digits, _ and -",
            ));
        } else if command.is_empty() {
            let unknown = survey.named(name).err().map(|failure| failure.cause).unwrap_or_default();
            return Err(Failure::refusal(
                unknown,
                format!("to start a new one, give its command: `loop start {name} -- claude`"),
            ));
        }
        self.state.check_replaceable(name)?;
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
        Ok((name.to_owned(), Some(line.unwrap_or_else(|| CommandLine::of_unknown(&command)))))
    }

    /// The command as it was typed, with an id for its conversation where the agent takes one.
    pub(super) fn first_task<'a>(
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
        let mut record = remember::record(
            self,
            &Default::default(),
            session,
            None,
            None,
            conversation.as_deref(),
        );
        let (own, reusable) = (Some(&self.caller.env), remember::without_prompt(session, line));
        let secrets = Secrets::new(session, &wanted, &[own]);
        remember::store_launch(&mut record, session, Some(reusable), own, &wanted, &secrets);
        let cwd = record.cwd.as_path().to_owned();
        if !cwd.is_dir() {
            return Err(Skip::FolderGone(cwd));
        } else if let Some(program) = missing_program(
            line,
            &cwd,
            &wanted.apply(remember::recorded_environment(self, &record)),
            None,
        ) {
            return Err(Skip::ProgramGone(secrets.show(&program)));
        }
        let args = choice.iter().map(Word::new).chain(line.args.iter().cloned()).collect();
        let notes = record.command.is_none().then(|| "its command line holds a value, so it is not stored and `loop start` cannot bring it back".to_owned());
        let step = Step {
            cwd,
            line: CommandLine { head: line.head.clone(), args },
            resume: None,
            base: None,
            record,
            is_fresh: true,
            mid_turn: false,
            notes: notes.into_iter().collect(),
        };
        Ok(Task {
            seen,
            wanted,
            seat,
            step,
            pane: seen.pane().cloned(),
            is_first: true,
            stale: Vec::new(),
        })
    }
}
