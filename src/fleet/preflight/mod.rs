//! Reads what restarting one session depends on, has [`plan`](super::plan) decide, and builds the
//! step. It touches nothing, and runs again just before the stop because plans age.

pub mod command;
pub mod remember;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    Fleet,
    locate::{Running, agents},
    plan::{Conversation, Facts, Options, ProcessFacts, Skip, decide},
    session::Session,
    survey::{Seen, Survey},
    wanted::Wanted,
};
use crate::{
    env::Environment,
    harness::{Activity, Agent, Arguments, COMMAND, CommandLine, Doubt, Harness, Opening, Word},
    process::{Process, Stat},
    store::record::Record,
};

const RELAUNCH_NOTICE: &str = "This session was relaunched to give it a refreshed environment. Pick up your work where you left off.";
const CARRY_ON: &str = "You were restarted in the middle of a turn, to give you new credentials. Carry on where you left off.";

/// One session's restart, ready to be carried out.
#[derive(Clone)]
pub struct Step {
    pub cwd: PathBuf,
    pub argv: Vec<OsString>,
    /// Where `argv` begins a conversation under a given id, the command that resumes that.
    pub argv_once_begun: Option<Vec<OsString>>,
    /// How many words of `argv` run the program, before its own arguments.
    pub head: usize,
    /// What the next environment is built on. `None` builds on the one that tmux gives.
    pub base: Option<Environment>,
    /// The record as it is to be stored.
    pub record: Record,
    pub is_fresh: bool,
    /// In the middle of a turn, now or when an unfinished roll stopped it.
    pub mid_turn: bool,

    /// What the row should say even if all goes well.
    pub notes: Vec<String>,
}

pub struct Preflight<'a> {
    pub fleet: &'a Fleet,
    pub survey: &'a Survey,
    pub options: &'a Options,
    pub seen: &'a Seen,
    pub wanted: &'a Wanted,
}

impl Preflight<'_> {
    /// `title` is the pane's, where it is newer than the survey.
    pub fn step(&self, title: Option<&str>) -> Result<Step, Skip> {
        let session = &self.seen.session;
        if session.harness.is_none() && session.record.harness != COMMAND {
            return Err(Skip::UnknownHarness(session.record.harness.clone()));
        }
        let intent = session.record.intent.as_ref();
        let running = match self.seen.running() {
            Some(running) if running.main.process.is_alive() => Some(running),
            // Only a process that a roll was stopping is brought back; others ended by themselves.
            Some(_) if intent.is_none() => return Err(Skip::NotRunning),
            _ => None,
        };
        let agent = running
            .map(|running| running.agent(&self.survey.table, title.unwrap_or(&running.pane.title)));
        let held = running.and_then(|running| running.env.as_ref());
        let base = running.and_then(|running| {
            if running.is_wrapped() {
                running.job.root.process.environment()
            } else {
                held.cloned()
            }
        });
        let env =
            self.wanted
                .apply(base.clone().unwrap_or_else(|| {
                    remember::recorded_environment(self.fleet, &session.record)
                }));
        let cwd = remember::folder(session, running);

        let line = command::resolve(session, running);
        let harness = session.harness.as_deref();
        let arguments = harness
            .zip(line.as_ref().ok())
            .map(|(harness, line)| harness.flags().parse(&line.args));
        let conversation = self.conversation(running.zip(agent.as_ref()), &cwd, &env);
        let id =
            if let Conversation::Resumable(id) = &conversation { Some(id.as_str()) } else { None };
        let activity =
            harness.zip(agent.as_ref()).map(|(harness, agent)| harness.activity(agent, id));
        let reusable = line.as_ref().ok().map(|line| remember::without_prompt(session, line));
        let facts = Facts {
            name: session.name().to_owned(),
            process: running.map(|running| self.process_facts(running)).unwrap_or_default(),
            command: line.as_ref().err().cloned().or_else(|| {
                // the-loop's recorded arguments hold no prompt.
                let has_prompt = session
                    .registration
                    .as_ref()
                    .is_none_or(|registration| registration.args.is_none());
                arguments
                    .as_ref()?
                    .ambiguous
                    .clone()
                    .filter(|_| has_prompt)
                    .map(Skip::AmbiguousFlag)
            }),
            missing_folder: (!cwd.is_absolute() || !cwd.is_dir()).then(|| cwd.clone()),
            missing_program: reusable
                .as_ref()
                .and_then(|line| command::missing_program(line, &cwd, &env, held))
                .map(|program| self.printable(program, held)),
            unresolved: held.and_then(|held| self.unresolved(held)),
            retired_in_command: reusable
                .as_ref()
                .and_then(|line| self.retired_in(line, [held, base.as_ref()])),
            names: self.wanted.handed.len(),
            names_length: self.wanted.handed.iter().map(|name| name.len() + 1).sum::<usize>() + 16,
            held_by: if running.is_none() { self.holder(id, &cwd, &env) } else { None },
            was_fresh: intent.is_some_and(|intent| {
                intent.fresh
                    && running
                        .is_none_or(|running| intent.stopping.contains(&running.job.root.process))
            }),
            conversation,
        };
        let opening = decide(facts, self.options)?;

        let mut line = line?;
        let mut step = Step {
            record: remember::record(
                self.fleet,
                &self.survey.table,
                session,
                running,
                Some(self.wanted),
                opening.id(),
            ),
            head: line.head.len(),
            is_fresh: matches!(opening, Opening::Fresh(_))
                && harness.is_none_or(|harness| harness.needs_ids()),
            mid_turn: activity.map_or(intent.is_some_and(|intent| intent.mid_turn), |activity| {
                matches!(activity, Activity::Busy | Activity::Asking)
            }),

            notes: Vec::new(),
            argv: Vec::new(),
            argv_once_begun: None,
            base,
            cwd,
        };
        if let Some((harness, arguments)) = harness.zip(arguments) {
            line.args = self
                .agent_arguments(harness, &arguments, &opening, &mut step)
                .iter()
                .map(Word::new)
                .collect();
            if let Opening::Fresh(Some(id)) = &opening {
                let resume = self.agent_arguments(
                    harness,
                    &arguments,
                    &Opening::Resume(id.clone()),
                    &mut step.clone(),
                );
                step.argv_once_begun =
                    Some(line.head.iter().map(OsString::from).chain(resume).collect());
            }
            step.notes
                .extend(agent.iter().flat_map(|agent| overrides(harness, agent, self.wanted)));
        }
        step.argv = line.words().map(OsString::from).collect();
        Ok(step)
    }

    fn agent_arguments(
        &self,
        harness: &dyn Harness,
        arguments: &Arguments,
        opening: &Opening,
        step: &mut Step,
    ) -> Vec<OsString> {
        let is_registered = self.seen.session.registration.is_some();
        // the-loop's sessions run unattended, so they keep every flag that it gives them.
        let kept = if is_registered {
            arguments.without(|flag| harness.flags().is_dropped(&flag.name))
        } else {
            harness.kept(arguments, opening)
        };
        if let Some(flag) = harness.flags().right(&kept) {
            step.notes.push(format!("it comes back with {flag}, as it was started, even if a stricter mode was chosen since"));
        }
        if step.is_fresh {
            step.notes.push("it begins a new conversation".into());
        }
        let prompt = if is_registered {
            Some(RELAUNCH_NOTICE)
        } else {
            (step.mid_turn && !step.is_fresh).then_some(CARRY_ON)
        };
        harness.arguments(&kept, opening, prompt)
    }

    fn conversation(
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
            Some((running, agent)) => running.conversation(session, harness, agent),
            None => recorded_conversation(session).ok_or(Doubt::NoConversation),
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

    fn process_facts(&self, running: &Running) -> ProcessFacts {
        let (session, job, table) = (&self.seen.session, &running.job, &self.survey.table);
        let now = |process: Process| process.stat();
        let is_plain_command = session.harness.is_none() && !session.record.harness_chosen;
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
            input_off: job.shell.is_some() && running.pane.input_off,
            redirected: !command::is_recorded(session, running)
                && !job.root.process.talks_to(&running.pane.terminal),
            confined: must_match.is_some_and(is_unlike),
            hidden_agent: is_plain_command
                .then(|| {
                    agents(table, job.root.pid(), self.fleet.harnesses.all())
                        .next()
                        .map(|found| found.harness.name().to_owned())
                })
                .flatten(),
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
        retired
            .find(|(_, value)| line.words().any(|word| value.appears_in(word)))
            .map(|(name, _)| name)
    }

    fn printable(&self, word: OsString, held: Option<&Environment>) -> String {
        if self.wanted.may_store(&word, held) {
            word.display().to_string()
        } else {
            "(which holds a value)".into()
        }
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
                .command_lines()
                .iter()
                .filter(move |(_, argv)| names_it(argv))
                .map(|(process, _)| *process)
        });
        let mut holders = record.process.into_iter().chain(announced).chain(named);
        holders
            .find(|process| !stopping.contains(process) && process.is_alive())
            .map(|process| process.pid)
    }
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

/// A warning for each declared name that the agent's own settings set too.
pub fn overrides(harness: &dyn Harness, agent: &Agent, wanted: &Wanted) -> Vec<String> {
    let declared = harness
        .overridden(agent)
        .into_iter()
        .filter(|(name, _)| wanted.values.get(name).is_some() || wanted.absent.contains(name));
    declared
        .map(|(name, file)| {
            format!(
                "{name} is also set in {}, which overrides the environment; remove it there",
                file.display()
            )
        })
        .collect()
}
