//! What goes into a session's record, so that it can come back with no process to copy from.

use std::{path::PathBuf, rc::Rc};

use super::command;
use crate::{
    env::{Environment, Secret},
    fleet::{
        Fleet,
        locate::Running,
        session::Session,
        sources::Sources,
        survey::{Seen, Survey},
        wanted::Wanted,
    },
    harness::{CommandLine, Harness, Word},
    process::Table,
    store::record::{Origin, Record},
};

/// The folder that the next process starts in.
pub fn folder(session: &Session, running: Option<&Running>) -> PathBuf {
    let observed = running.filter(|running| {
        // A plain command may have changed folder since, and its arguments mean the first.
        let began_elsewhere = command::is_recorded(session, running)
            && (session.harness.is_none() || running.is_wrapped());
        session.record.origin != Origin::Registered && !began_elsewhere
    });
    observed
        .and_then(|running| running.job.root.process.cwd())
        .unwrap_or_else(|| session.record.cwd.as_path().to_owned())
}

/// The command without its first prompt, or the flags that chose a conversation.
pub fn without_prompt(session: &Session, line: &CommandLine) -> CommandLine {
    let Some(flags) = session.harness.as_ref().map(|harness| harness.flags()) else {
        return line.clone();
    };
    let kept = flags.parse(&line.args).without(|flag| flags.is_dropped(&flag.name));
    CommandLine { head: line.head.clone(), args: kept.flag_words().iter().map(Word::new).collect() }
}

/// The session's record, brought up to date from its process. Without `wanted` nothing says which
/// words are values, so no new ones are stored.
pub fn record(
    fleet: &Fleet,
    table: &Table,
    session: &Session,
    running: Option<&Running>,
    wanted: Option<&Wanted>,
    conversation: Option<&str>,
) -> Record {
    let mut record = session.record.clone();
    record.conversation = conversation.map(String::from);
    record.config = record.config.or_else(|| fleet.config.path.clone());
    record.deployment = session
        .deployment
        .as_ref()
        .map(|deployment| deployment.given_path.clone())
        .or(record.deployment);
    let Some(running) = running else { return record };
    record.cwd = Word::new(folder(session, Some(running)));
    record.process = Some(running.job.root.process);
    record.stopped = false;
    record.inner_agent = fleet
        .inner_agent(session, table, running.job.root.pid())
        .map(|found| found.harness.name().to_owned());

    let announces = |harness: &Rc<dyn Harness>| {
        harness.activity(&running.agent(table, ""), None).is_announced()
    };
    record.announces = record.announces || session.harness.as_ref().is_some_and(announces);
    let held = running.env.as_ref();
    // Brought back without its sandbox, it would have more rights than it had.
    let root = &running.job.root;
    let server = table.get(running.job.leader.pid).map(|leader| leader.parent);
    let mut parents = server.into_iter().chain([root.parent]).filter_map(|pid| table.get(pid));
    let is_whole = command::is_recorded(session, running)
        || parents.all(|parent| table.are_confined_alike(parent.process, root.process));
    let line = command::resolve(session, Some(running)).ok().filter(|_| is_whole);
    record.command = line.and_then(|line| match wanted {
        Some(wanted) => storable(session, &line, wanted, held),
        None => record.command.take().filter(|stored| *stored == without_prompt(session, &line)),
    });
    if let Some((held, wanted)) = held.zip(wanted) {
        keep_variables(&mut record, session, held, wanted);
    }
    record
}

/// The record of a running agent, if that is on another conversation than the stored one says.
/// After a crash, `start --all` has only the records to go by.
pub fn moved_on(fleet: &Fleet, survey: &Survey, seen: &Seen, sources: &Sources) -> Option<Record> {
    let (session, running, stored) = (&seen.session, seen.running()?, &seen.session.record);
    if stored.origin == Origin::Registered || stored.intent.is_some() {
        return None;
    }
    let id = seen.conversation(survey)?.ok()?;
    if stored.conversation.as_ref() == Some(&id) && stored.process == Some(running.job.root.process)
    {
        return None;
    }
    let wanted = sources.wanted(fleet, session, running.env.as_ref());
    let current = record(fleet, &survey.table, session, Some(running), wanted.as_ref(), Some(&id));
    Some(Record { server: survey.server, ..current })
}

pub fn storable(
    session: &Session,
    line: &CommandLine,
    wanted: &Wanted,
    held: Option<&Environment>,
) -> Option<CommandLine> {
    Some(without_prompt(session, line))
        .filter(|line| line.words().all(|word| wanted.may_store(word, held)))
}

/// Stores the few variables that say where the program and its conversations are.
pub fn keep_variables(record: &mut Record, session: &Session, env: &Environment, wanted: &Wanted) {
    let folders = session.harness.iter().flat_map(|harness| harness.folder_variables());
    let keep = |name: String| {
        let value = env.get(&name)?.expose();
        let is_declared = wanted.values.get(&name).is_some() || wanted.absent.contains(&name);
        (!is_declared && wanted.may_store(value, Some(env))).then(|| (name, Word::new(value)))
    };
    record.variables = ["PATH".to_owned(), "HOME".to_owned()]
        .into_iter()
        .chain(folders)
        .filter_map(keep)
        .collect();
}

/// The variables that a process gets over tmux's, where there is no old one to copy from.
pub fn recorded_environment(fleet: &Fleet, record: &Record) -> Environment {
    let mut env: Environment = record.variables.iter().collect();
    for name in ["PATH", "HOME"] {
        if let Some(value) = fleet.caller.env.get(name).filter(|_| env.get(name).is_none()) {
            env.set(name, Secret::clone(value));
        }
    }
    env
}
