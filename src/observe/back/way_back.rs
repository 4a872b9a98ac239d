//! All that starting one session again depends on. It is read again just before the stop, because
//! plans age.

use std::ffi::OsString;

use super::{Conversation, Launch, Prospects, facts::ProcessFacts, places, remember};
use crate::{
    argv::{Arguments, CommandLine, Word},
    env::Environment,
    harness::{Agent, COMMAND, Doubt, Opening, is_conversation_id},
    model::{Ignored, Note, Seat, Session, Settings, Skip, Work},
    observe::{
        Observed, TYPED_VARIABLE,
        behind::program,
        find::{Running, command},
    },
    process::Stat,
    store::{Keeper, Record, Trace},
    tmux::Pane,
};

pub struct WayBack {
    pub facts: Prospects,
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
    /// `answer` is its conversation, if it has just been asked for that.
    pub fn read(
        settings: &Settings,
        observed: &Observed,
        answer: Option<Result<String, Doubt>>,
    ) -> Result<Self, Skip> {
        let (session, expected, table) =
            (&observed.session, &observed.expected, &*observed.scene.table);
        if session.harness.is_none() && session.record.harness != COMMAND {
            return Err(Skip::UnknownHarness(session.record.harness.clone()));
        }
        expected.obstacle().map_or(Ok(()), Err)?;
        let running = observed.running().filter(|running| running.main.process.is_alive());
        // Only a process that a roll was stopping is brought back; others ended by themselves.
        if observed.running().is_some() && running.is_none() && !observed.life.is_unsettled() {
            return Err(Skip::NotRunning);
        }
        let seat = places::seat(observed)?;
        let mut record = remember::record(settings, observed, None);
        let base = observed
            .life
            .occupant()
            .and_then(Running::root_environment)
            .map(|env| env.only(|name| name != TYPED_VARIABLE));
        let env =
            expected.apply(base.clone().unwrap_or_else(|| settings.recorded_environment(&record)));
        let cwd = remember::folder(session, running);
        let next = Agent::next(&cwd, &env, table);
        let live = running.zip(observed.pane());
        record.choices = live.and_then(|_| observed.choices_shown()).unwrap_or(record.choices);
        let mut removal = None;
        let (line, conversation) = match &session.first_command {
            Some(typed) => first_run(session, typed),
            None => (
                command::resolve(table, session, running)
                    .and_then(|line| unambiguous(session, line)),
                super::conversation::of(observed, running.is_some(), answer, &next, &mut removal),
            ),
        };
        let line = line.map(|line| {
            command::by_name_if_repinned(line, session, expected.ours.get("PATH").is_some())
        });
        let kept = session
            .harness
            .iter()
            .zip(&line)
            .map(|(harness, line)| harness.flags.kept(&line.args))
            .next()
            .unwrap_or_default();
        let held = running.and_then(|running| running.env.as_ref());
        let reusable =
            command::without_prompt(session, line.as_ref().unwrap_or(&CommandLine::default()));
        let missing = command::missing_program(&reusable, &cwd, &env, held);
        let id = match &conversation {
            Conversation::Resumable(id) | Conversation::AsTyped(Some(id)) => Some(&**id),
            _ => None,
        };
        let mut notes = observed.overrides();
        record.choices_at.take_if(|mark| Some(&*mark.conversation) != id);
        notes.extend(narrow(observed, &kept, &mut record, &next));
        record.choices_at = (session.harness.as_ref().zip(id))
            .and_then(|(harness, id)| harness.bookmark(&record.choices, id, &next));

        let facts = Prospects {
            name: session.quoted_name(),
            process: match live {
                Some((running, pane)) => process_facts(observed, running, pane),
                None => ProcessFacts {
                    hidden_agent: record.inner_agent.clone(),
                    ..ProcessFacts::default()
                },
            },
            command: line.as_ref().err().cloned(),
            missing_folder: (!cwd.is_absolute() || !cwd.is_dir()).then(|| cwd.clone()),
            missing_program: missing
                .map(|word| observed.secrets(Some(&settings.caller.env)).show(&word)),
            missing_file: (session.harness.as_ref().filter(|_| session.first_command.is_none()))
                .and_then(|harness| harness.missing_file(&Agent { arguments: &kept, ..next })),
            unseen_right: (session
                .harness
                .as_ref()
                .filter(|_| live.is_some_and(|(_, pane)| pane.screen.get().is_some())))
            .and_then(|harness| harness.unseen_rights(&kept, &record.choices).into_keys().next()),
            half_installed: running.filter(|_| session.harness.is_some()).is_some_and(|running| {
                program::is_half_installed(&reusable, &running.agent(table, ""))
            }),
            refused_key: (session.harness.as_ref())
                .and_then(|harness| harness.hooks.refused_key(&next))
                .filter(|(name, _)| running.is_some() && expected.covers(name))
                .map(|(name, file)| Ignored::Refused { name: name.into(), file }),
            unresolved: held.and_then(|held| unresolved(observed, held)),
            retired_in_command: retired_in(observed, &reusable, [held, base.as_ref()]),
            names: expected.handed.len(),
            names_length: expected.names_length(),
            held_by: running.is_none().then(|| holder(observed, id, &next)).flatten(),
            has_schedule: id
                .zip(observed.as_agent())
                .is_some_and(|(id, (agent, harness))| harness.hooks.has_schedule(id, &agent)),
            conversation,
            was_fresh: observed.life.may_begin_anew(),
        };
        notes.extend(remarks(observed, &facts.conversation, &record));
        let launch = Launch { cwd, line: line.unwrap_or_default(), env, resume: None, removal };
        let work = running.map(|_| observed.work());
        Ok(Self { facts, seat, launch, base, record, work, notes })
    }
}

/// One that ended unseen may have given up rights since its record was written, so it gets the safest.
fn narrow(observed: &Observed, kept: &Arguments, record: &mut Record, next: &Agent) -> Vec<Note> {
    let Some(harness) = observed.session.harness.as_ref().filter(|_| observed.life.ended_unseen())
    else {
        return Vec::new();
    };
    harness.forget_written(&mut record.choices, record.choices_at.as_ref(), next);
    if record.born.is_none() {
        return Vec::new();
    }
    let mut safest = harness.safest_rights(kept, &record.choices);
    safest.retain(|what, choice| record.choices.get(what) != Some(choice));
    record.choices.extend(safest.clone());
    safest.into_keys().map(Note::Narrowed).collect()
}

/// What it will lose, and what it keeps that the source would have replaced.
fn remarks(observed: &Observed, conversation: &Conversation, record: &Record) -> Vec<Note> {
    let (session, expected, mut notes) = (&observed.session, &observed.expected, Vec::new());
    if let (Conversation::Resumable(id), Some((agent, harness))) =
        (conversation, observed.as_agent())
    {
        notes.extend(harness.hooks.losses(id, &agent).into_iter().map(Note::NotKept));
    }
    let is_first = session.first_command.is_some();
    let (by_login, own): (Vec<_>, Vec<_>) =
        expected.kept_names().into_iter().partition(|name| expected.kept[name] == Keeper::Login);
    let more = [
        session.record.conversation.clone().filter(|_| is_first).map(Note::Replaces),
        (!own.is_empty()).then_some(Note::Kept(own)),
        (!by_login.is_empty()).then_some(Note::KeptLogin(by_login)),
        (is_first && record.command.is_none()).then_some(Note::CommandNotStored),
    ];
    notes.into_iter().chain(more.into_iter().flatten()).collect()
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

fn process_facts(observed: &Observed, running: &Running, pane: &Pane) -> ProcessFacts {
    let (session, scene) = (&observed.session, &observed.scene);
    let (job, is_recorded) = (&running.job, command::is_recorded(session, running));
    // The launcher is started by the shell or by tmux, and has their freedoms.
    let is_unlike = |process| {
        [job.shell, scene.server]
            .into_iter()
            .flatten()
            .any(|parent| !scene.table.are_confined_alike(parent, process))
    };
    ProcessFacts {
        runs_loop: scene.runs_loop(job),
        in_background: running.main.process.stat().is_some_and(|stat| stat.is_suspended())
            || (job.shell.is_some()
                && job.root.process.stat().is_some_and(|root| !root.is_foreground())),
        unreachable: !running.main.process.can_be_signalled(),
        unreadable: running.root_environment().is_none(),
        input_off: job.shell.is_some() && pane.input_off && !observed.life.is_muted(),
        redirected: !is_recorded && !running.outermost().talks_to(&pane.terminal),
        confined: if is_recorded { job.shell } else { Some(running.outermost()) }
            .is_some_and(is_unlike),
        is_elsewhere: running.line.is_none()
            && session.harness.iter().any(|harness| {
                let is_here = |stat: &&Stat| {
                    harness
                        .pid_file(&Agent {
                            processes: &[stat.process],
                            ..running.agent(&scene.table, "")
                        })
                        .is_some()
                };
                harness.recognise_typed(&running.main.process.argv()).is_some()
                    && !scene.table.family(running.main.pid()).iter().any(is_here)
            }),
        hidden_agent: running.inner_agent(),
        tie: session.harness.as_ref().and_then(|harness| {
            harness.tie(&running.agent(&scene.table, ""), &|id| scene.pane(id).is_some())
        }),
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
fn holder(observed: &Observed, id: Option<&str>, next: &Agent) -> Option<i32> {
    let (session, table) = (&observed.session, next.table);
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
        holders.extend(harness.holder(id, next));
        let others = table.invocations().filter(|other| names_it(&other.argv));
        holders.extend(others.map(|other| other.process));
    }
    let stopping =
        [observed.life.stopping(), observed.life.placeholder().map_or(&[], |it| &it.processes)]
            .concat();
    Some(holders.iter().find(|process| !stopping.contains(process) && process.is_alive())?.pid)
}
