//! Reading the disk and `/proc` for what the plan decides on.

use std::{ffi::OsString, path::Path};

use super::{Preflight, Present, command, remember};
use crate::{
    env::Environment,
    fleet::{
        locate::Running,
        panes::Pane,
        plan::{Conversation, Facts, ProcessFacts, Skip},
        secrets::Secrets,
        session::Session,
        survey::Survey,
    },
    harness::{Agent, CommandLine, Doubt},
    process::{Process, Stat},
    store::record::{Intent, Trace},
};

impl Preflight<'_> {
    pub(super) fn facts(&self, present: &Present) -> Facts {
        let Present { running, base, env, cwd, line, conversation, .. } = present;
        let session = &self.seen.session;
        let held = running.and_then(|running| running.env.as_ref());
        let reusable = line.as_ref().ok().map(|line| remember::without_prompt(session, line));
        let missing =
            reusable.as_ref().and_then(|line| command::missing_program(line, cwd, env, held));
        let id =
            if let Conversation::Resumable(id) = conversation { Some(id.as_str()) } else { None };
        // An unfinished roll's leave to begin anew does not pass to an agent started since.
        let is_its_process = |intent: &Intent| {
            running.is_none_or(|running| intent.stopping.contains(&running.job.root.process))
        };
        Facts {
            name: session.name().to_owned(),
            process: running.map_or_else(
                || ProcessFacts {
                    hidden_agent: session.record.inner_agent.clone(),
                    ..ProcessFacts::default()
                },
                |running| self.process_facts(running, present.pane.unwrap_or(&running.pane)),
            ),
            command: line
                .as_ref()
                .map_or_else(|skip| Some(skip.clone()), |line| ambiguity(session, line)),
            missing_folder: (!cwd.is_absolute() || !cwd.is_dir()).then(|| cwd.clone()),
            missing_program: missing
                .map(|program| Secrets::of(session, self.wanted, *running).show(&program)),
            unresolved: held.and_then(|held| self.unresolved(held)),
            retired_in_command: reusable
                .and_then(|line| self.retired_in(&line, [held, base.as_ref()])),
            names: self.wanted.handed.len(),
            names_length: self.wanted.names_length(),
            conversation: conversation.clone(),
            held_by: if running.is_none() { self.holder(id, cwd, env) } else { None },
            was_fresh: session
                .record
                .intent
                .as_ref()
                .is_some_and(|intent| intent.fresh && is_its_process(intent)),
        }
    }

    pub(super) fn conversation(
        &self,
        live: Option<(&Running, &Agent)>,
        cwd: &Path,
        env: &Environment,
    ) -> Conversation {
        let session = &self.seen.session;
        let Some(harness) = session.harness.as_deref().filter(|harness| harness.needs_ids()) else {
            return Conversation::NotNeeded;
        };
        let id = match live {
            Some((running, agent)) => {
                running.conversation(session, harness, agent, &self.survey.conversations)
            }
            None => (session.record.process)
                .and_then(|process| harness.last_conversation(process, cwd, env))
                .or_else(|| recorded_conversation(session))
                .ok_or(Doubt::NoConversation),
        };
        match id.and_then(|id| {
            harness.check_resumable(&id, cwd, env, live.map(|(_, agent)| agent)).map(|()| id)
        }) {
            Ok(id) => Conversation::Resumable(id),
            Err(doubt) => {
                let fresh_id = if let Doubt::NoTranscript(id) = &doubt {
                    id.clone()
                } else {
                    uuid::Uuid::new_v4().to_string()
                };
                Conversation::Doubtful {
                    doubt,
                    fresh_id: harness.assigns_ids().then_some(fresh_id),
                }
            }
        }
    }

    fn process_facts(&self, running: &Running, pane: &Pane) -> ProcessFacts {
        let (session, job, table) = (&self.seen.session, &running.job, &self.survey.table);
        let now = |process: Process| process.stat();

        // The launcher is started by the shell or by tmux, and has their freedoms.
        let launched_by = [job.shell, self.survey.server];
        let is_unlike = |process| {
            launched_by.iter().flatten().any(|parent| !table.are_confined_alike(*parent, process))
        };
        let must_match =
            if command::is_recorded(session, running) { job.shell } else { Some(job.root.process) };
        ProcessFacts {
            runs_loop: runs_loop(running, self.survey),
            in_background: now(running.main.process).is_some_and(|stat| stat.is_suspended())
                || (job.shell.is_some()
                    && now(job.root.process).is_some_and(|root| !root.is_foreground())),
            unreachable: !running.main.process.can_be_signalled(),
            unreadable: running.root_environment().is_none(),
            input_off: job.shell.is_some()
                && pane.input_off
                && !session.record.intent.as_ref().is_some_and(|intent| intent.muted),
            redirected: !command::is_recorded(session, running)
                && !job.root.process.talks_to(&running.pane.terminal),
            confined: must_match.is_some_and(is_unlike),
            hidden_agent: self
                .fleet
                .inner_agent(session, table, job.root.pid())
                .map(|found| found.harness.name().to_owned()),
        }
    }

    fn unresolved(&self, held: &Environment) -> Option<String> {
        let replaces_real = |name| held.get(name).is_some_and(|old| !old.is_unresolved());
        let found = self
            .wanted
            .values
            .iter()
            .find(|(name, value)| value.is_unresolved() && replaces_real(*name));
        found.map(|(name, _)| name.display().to_string())
    }

    fn retired_in(&self, line: &CommandLine, held: [Option<&Environment>; 2]) -> Option<String> {
        let mut retired = held.into_iter().flatten().flat_map(|held| self.wanted.retired(held));
        let is_retired = |trace: &&Trace| match self.wanted.values.get(&trace.name) {
            Some(value) => !trace.is_of(value),
            None => self.wanted.absent.contains(&trace.name),
        };
        let mut traces = self.seen.session.record.withheld.iter().filter(is_retired);
        let traced = || {
            Some(traces.find(|trace| line.words().any(|word| trace.appears_in(word)))?.name.clone())
        };
        retired
            .find(|(_, value)| line.words().any(|word| value.appears_in(word)))
            .map(|(name, _)| name)
            .or_else(traced)
    }

    /// Some other process that is on the conversation, or that is still the session's own.
    fn holder(&self, id: Option<&str>, cwd: &Path, env: &Environment) -> Option<i32> {
        let Session { record, harness, .. } = &self.seen.session;
        let stopping = record.intent.as_ref().map_or(&[][..], |intent| &intent.stopping);
        let announced = harness
            .as_ref()
            .zip(id)
            .and_then(|(harness, id)| harness.holder(id, cwd, env, &self.survey.table));
        let named = harness.iter().zip(id).flat_map(|(harness, id)| {
            let names_it = move |argv: &[OsString]| {
                let mentions_it =
                    argv.iter().any(|word| word.as_encoded_bytes().ends_with(id.as_bytes()));
                let line = mentions_it.then(|| harness.recognise(argv)).flatten();
                line.and_then(|line| harness.named_conversation(&harness.flags().parse(&line.args)))
                    .as_deref()
                    == Some(id)
            };
            self.survey
                .table
                .invocations()
                .iter()
                .filter(move |other| names_it(&other.argv))
                .map(|other| other.process)
        });
        let mut holders = record.process.into_iter().chain(announced).chain(named);
        holders
            .find(|process| !stopping.contains(process) && process.is_alive())
            .map(|process| process.pid)
    }
}

fn ambiguity(session: &Session, line: &CommandLine) -> Option<Skip> {
    // the-loop's recorded arguments hold no prompt.
    if session.registration.as_ref().is_some_and(|registration| registration.args.is_some()) {
        return None;
    }
    session.harness.as_ref()?.flags().parse(&line.args).ambiguous.map(Skip::AmbiguousFlag)
}

fn recorded_conversation(session: &Session) -> Option<String> {
    session
        .record
        .conversation
        .clone()
        .or_else(|| session.registration.as_ref()?.conversation.clone())
}

/// Whether stopping this session would stop `loop` too.
pub fn runs_loop(running: &Running, survey: &Survey) -> bool {
    let job = &running.job;
    let is_within = |stat: &Stat| {
        stat.process == job.root.process || (job.shell.is_none() && stat.session == job.leader.pid)
    };
    survey.own_lineage().any(is_within)
}
