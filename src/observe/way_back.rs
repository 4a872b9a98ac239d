//! All that starting one session again depends on. It is read again just before the stop, because
//! plans age.

use std::{ffi::OsString, path::Path};

use super::{
    Conversation, Facts, Glance, Launch, Observation, Observed, ProcessFacts, Running, Whereabouts,
    command, program, remember, work,
};
use crate::{
    argv::{CommandLine, Word, is_interactive_shell},
    env::Environment,
    harness::{Agent, COMMAND, Doubt, Opening, is_conversation_id},
    model::{Ignored, Note, Seat, Session, Settings, Skip, Work},
    process::{Process, Stat, Table},
    store::{
        Trace,
        record::{Intent, Record},
    },
    tmux::Pane,
};

pub struct WayBack {
    pub facts: Facts,
    pub seat: Seat,
    /// With no conversation chosen yet.
    pub launch: Launch,
    /// What the next environment is built on. `None` builds on the one that tmux gives.
    pub base: Option<Environment>,
    pub record: Record,
    /// `None` unless its process lives.
    pub work: Option<Work>,
    pub notes: Vec<Note>,
}

impl WayBack {
    pub fn read(
        settings: &Settings,
        now: &Observation,
        observed: &Observed,
        glance: Option<&Glance>,
    ) -> Result<Self, Skip> {
        let Observed { session, expected, .. } = observed;
        if session.harness.is_none() && session.record.harness != COMMAND {
            return Err(Skip::UnknownHarness(session.record.harness.clone()));
        }
        if expected.lacks_rule {
            return Err(Skip::UnknownRule);
        }
        let running = observed.running().filter(|running| running.main.process.is_alive());
        // Only a process that a roll was stopping is brought back; others ended by themselves.
        if observed.running().is_some() && running.is_none() && session.intent().is_none() {
            return Err(Skip::NotRunning);
        }
        let seat = seat(now, observed)?;
        let mut record = remember::record(settings, now, observed, None);
        let base = observed.running().and_then(Running::root_environment);
        let env = expected.apply(
            base.clone().unwrap_or_else(|| remember::recorded_environment(settings, &record)),
        );
        let cwd = remember::folder(session, running);
        let live = running
            .map(|running| (running, &**glance.map_or(&running.pane, |glance| &glance.pane)));
        if let Some((harness, screen)) =
            session.harness.as_ref().zip(live.and_then(|(_, pane)| pane.screen.get()))
        {
            record.choices = harness.choices_shown(screen);
        }
        let (line, conversation) = match &session.first_command {
            Some(typed) => first_run(session, typed),
            None => (
                command::resolve(&now.table, session, running)
                    .and_then(|line| unambiguous(session, line)),
                conversation(now, session, live, glance, &cwd, &env),
            ),
        };
        let held = running.and_then(|running| running.env.as_ref());
        let reusable =
            command::without_prompt(session, line.as_ref().unwrap_or(&CommandLine::default()));
        let missing = command::missing_program(&reusable, &cwd, &env, held);
        let id = match &conversation {
            Conversation::Resumable(id) | Conversation::AsTyped(Some(id)) => Some(&**id),
            _ => None,
        };
        let table = glance.map_or(&now.table, |glance| &glance.table);
        let facts = Facts {
            name: session.quoted_name(),
            process: match live {
                Some((running, pane)) => process_facts(now, session, running, pane),
                None => ProcessFacts {
                    hidden_agent: record.inner_agent.clone(),
                    ..ProcessFacts::default()
                },
            },
            command: line.as_ref().err().cloned(),
            missing_folder: (!cwd.is_absolute() || !cwd.is_dir()).then(|| cwd.clone()),
            missing_program: missing
                .map(|word| observed.secrets(Some(&settings.caller.env)).show(&word)),
            half_installed: running.filter(|_| session.harness.is_some()).is_some_and(|running| {
                program::is_half_installed(&reusable, &running.agent(&now.table, ""))
            }),
            refused_key: (session.harness.as_ref())
                .and_then(|harness| harness.hooks.refused_key(&Agent::next(&cwd, &env, table)))
                .filter(|(name, _)| running.is_some() && expected.covers(name))
                .map(|(name, file)| Ignored::Refused { name: name.into(), file }),
            unresolved: held.and_then(|held| unresolved(observed, held)),
            retired_in_command: retired_in(observed, &reusable, [held, base.as_ref()]),
            names: expected.handed.len(),
            names_length: expected.names_length(),
            held_by: running.is_none().then(|| holder(table, session, id, &cwd, &env)).flatten(),
            conversation,
            // An unfinished roll's leave to begin anew does not pass to an agent started since.
            was_fresh: session.intent().is_some_and(|intent| {
                intent.fresh
                    && running
                        .is_none_or(|running| intent.stopping.contains(&running.job.root.process))
            }),
        };
        let mut notes = observed.overrides(now);
        notes.extend(Some(expected.kept_names()).filter(|names| !names.is_empty()).map(Note::Kept));
        notes.extend(
            (session.first_command.is_some() && record.command.is_none())
                .then_some(Note::CommandNotStored),
        );
        let launch = Launch { cwd, line: line.unwrap_or_default(), env, resume: None };
        let work = running.map(|_| work(now, observed, glance));
        Ok(Self { facts, seat, launch, base, record, work, notes })
    }
}

/// Where it ran, if that is free for it; otherwise a new tmux session.
fn seat(now: &Observation, observed: &Observed) -> Result<Seat, Skip> {
    let session = &observed.session;
    let seat_in = |pane: &Pane, shell: Option<Process>| match shell.zip(pane.pid) {
        Some((shell, leader)) => {
            Seat::Shell { pane: pane.id, shell, leader, terminal: pane.terminal.clone() }
        }
        None => Seat::Pane { pane: pane.id, ended: pane.pid },
    };
    if let Some(seat) = observed.wanted_seat.clone() {
        let is_busy =
            seat.shell().is_some_and(|shell| shell.stat().is_none_or(|stat| !stat.is_foreground()));
        return if is_busy { Err(Skip::Occupied) } else { Ok(seat) };
    }
    match &observed.whereabouts {
        Whereabouts::Disputed(skip) => return Err(skip.clone()),
        Whereabouts::Running(running) => return Ok(seat_in(&running.pane, running.job.shell)),
        Whereabouts::Vacant(pane) => {
            let intent = session.intent().cloned().unwrap_or_default();
            let occupant = pane.pid.and_then(|pid| now.table.get(pid));
            let shell = intent
                .shell
                .filter(|shell| is_interactive_shell(&shell.argv()) && shell.is_alive());
            if now.own_lineage().any(|stat| Some(stat.process) == shell) {
                return Err(Skip::RunsLoop { verb: "restart", name: session.quoted_name() });
            } else if shell
                .and_then(Process::stat)
                .is_some_and(|shell| is_occupied(&shell, &intent))
            {
                return Err(Skip::Occupied);
            } else if shell.is_some()
                || occupant.is_none_or(|stat| intent.stopping.contains(&stat.process))
            {
                return Ok(seat_in(pane, shell));
            }
        }
        Whereabouts::Absent => {}
    }
    let target = session.tmux_target();
    let flaw = session.registration.as_ref().and_then(|registration| registration.flaw);
    match flaw.or(target.is_empty().then_some("it has no tmuxTarget")) {
        Some(flaw) => Err(Skip::InvalidRecord(flaw)),
        None if now.panes.iter().any(|pane| pane.sessions.contains(&target)) => {
            Err(Skip::NameTaken(target))
        }
        None => Ok(Seat::New),
    }
}

/// Whether a shell has gone on to another job than the one that was being stopped.
fn is_occupied(shell: &Stat, intent: &Intent) -> bool {
    !shell.is_foreground() && !intent.stopping.iter().any(|process| process.is_alive())
}

/// The command as it was typed, with an id for its conversation where the agent takes one.
fn first_run(session: &Session, typed: &CommandLine) -> (Result<CommandLine, Skip>, Conversation) {
    let (mut line, mut id) = (typed.clone(), None);
    if let Some(harness) = &session.harness {
        let arguments = harness.flags.parse(&typed.args);
        id = harness.named_conversation(&arguments).filter(|id| is_conversation_id(id));
        if harness.assigns_ids() && !harness.flags.choose_conversation(&arguments) {
            id = Some(uuid::Uuid::new_v4().to_string());
            let choice = harness.arguments(&Default::default(), &Opening::Fresh(id.clone()), None);
            line.args.splice(0..0, choice.iter().map(Word::new));
        }
    }
    (Ok(line), Conversation::AsTyped(id))
}

fn unambiguous(session: &Session, line: CommandLine) -> Result<CommandLine, Skip> {
    // the-loop's recorded arguments hold no prompt.
    let is_listed =
        session.registration.as_ref().is_some_and(|registration| registration.args.is_some());
    let harness = session.harness.as_ref().filter(|_| !is_listed);
    let flag = harness.and_then(|harness| harness.flags.parse(&line.args).ambiguous);
    flag.map_or(Ok(line), |flag| Err(Skip::AmbiguousFlag(flag)))
}

fn conversation(
    now: &Observation,
    session: &Session,
    live: Option<(&Running, &Pane)>,
    glance: Option<&Glance>,
    cwd: &Path,
    env: &Environment,
) -> Conversation {
    let Some(harness) = session.harness.as_deref().filter(|harness| harness.needs_ids()) else {
        return Conversation::NotNeeded;
    };
    let agent = live.map(|(running, pane)| running.agent(&now.table, &pane.title));
    let next = Agent::next(cwd, env, &now.table);
    let answer = glance.and_then(|glance| glance.answer.clone());
    if harness.ask.is_some() && live.is_some() && answer.is_none() {
        return Conversation::ToBeAsked;
    }
    let id = answer.unwrap_or_else(|| match live.zip(agent.as_ref()) {
        Some(((running, _), agent)) => {
            running.conversation(session, harness, agent, &now.conversations)
        }
        None => (session.record.process)
            .and_then(|process| {
                harness
                    .pid_file(&Agent { processes: &[process], ..next })
                    .filter(|file| file.is_proof)?
                    .conversation
            })
            .or_else(|| session.record.conversation.clone())
            .or_else(|| session.registration.as_ref()?.conversation.clone())
            .ok_or(Doubt::NoConversation),
    });
    match id.and_then(|id| harness.check_resumable(&id, &next, agent.as_ref()).map(|()| id)) {
        Ok(id) => Conversation::Resumable(id),
        Err(doubt) => {
            let fresh_id = match &doubt {
                Doubt::NoTranscript(id) => id.clone(),
                _ => uuid::Uuid::new_v4().to_string(),
            };
            Conversation::Doubtful { doubt, fresh_id: harness.assigns_ids().then_some(fresh_id) }
        }
    }
}

fn process_facts(
    now: &Observation,
    session: &Session,
    running: &Running,
    pane: &Pane,
) -> ProcessFacts {
    let (job, is_recorded) = (&running.job, command::is_recorded(session, running));
    // The launcher is started by the shell or by tmux, and has their freedoms.
    let is_unlike = |process| {
        [job.shell, now.server]
            .into_iter()
            .flatten()
            .any(|parent| !now.table.are_confined_alike(parent, process))
    };
    ProcessFacts {
        runs_loop: now.runs_loop(job),
        in_background: running.main.process.stat().is_some_and(|stat| stat.is_suspended())
            || (job.shell.is_some()
                && job.root.process.stat().is_some_and(|root| !root.is_foreground())),
        unreachable: !running.main.process.can_be_signalled(),
        unreadable: running.root_environment().is_none(),
        input_off: job.shell.is_some()
            && pane.input_off
            && !session.intent().is_some_and(|intent| intent.muted),
        redirected: !is_recorded && !running.outermost().talks_to(&pane.terminal),
        confined: if is_recorded { job.shell } else { Some(running.outermost()) }
            .is_some_and(is_unlike),
        hidden_agent: running.inner_agent(),
        tie: session
            .harness
            .as_ref()
            .and_then(|harness| harness.tie(&running.agent(&now.table, ""))),
    }
}

fn unresolved(observed: &Observed, held: &Environment) -> Option<String> {
    let replaces_real = |name| held.get(name).is_some_and(|old| !old.is_unresolved());
    let mut values = observed.expected.values.iter();
    let (name, _) = values.find(|(name, value)| value.is_unresolved() && replaces_real(*name))?;
    Some(name.display().to_string())
}

fn retired_in(
    observed: &Observed,
    line: &CommandLine,
    held: [Option<&Environment>; 2],
) -> Option<String> {
    let expected = &observed.expected;
    let mut retired = held.into_iter().flatten().flat_map(|held| expected.retired(held));
    if let Some((name, _)) =
        retired.find(|(_, value)| line.words().any(|word| value.appears_in(word)))
    {
        return Some(name);
    }
    let is_retired = |trace: &&Trace| {
        expected.covers(&trace.name)
            && !expected.values.get(&trace.name).is_some_and(|value| trace.is_of(value))
    };
    let mut traces = observed.session.record.withheld.iter().filter(is_retired);
    Some(traces.find(|trace| line.words().any(|word| trace.found_in(word).is_some()))?.name.clone())
}

/// Some other process that is on the conversation, or that is still the session's own.
fn holder(
    table: &Table,
    session: &Session,
    id: Option<&str>,
    cwd: &Path,
    env: &Environment,
) -> Option<i32> {
    let mut holders: Vec<_> = session.record.process.into_iter().collect();
    if let Some((harness, id)) = session.harness.as_ref().zip(id) {
        let names_it = |argv: &[OsString]| {
            let mentions_it =
                argv.iter().any(|word| word.as_encoded_bytes().ends_with(id.as_bytes()));
            let line = mentions_it.then(|| harness.recognise(argv)).flatten();
            let named =
                line.and_then(|line| harness.named_conversation(&harness.flags.parse(&line.args)));
            named.as_deref() == Some(id)
        };
        holders.extend(harness.holder(id, &Agent::next(cwd, env, table)));
        let others = table.invocations().filter(|other| names_it(&other.argv));
        holders.extend(others.map(|other| other.process));
    }
    let stopping = session.intent().map_or(&[][..], |intent| &intent.stopping);
    Some(holders.iter().find(|process| !stopping.contains(process) && process.is_alive())?.pid)
}
