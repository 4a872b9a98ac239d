//! What goes into a session's record, so that it can come back with no process to copy from.

use std::{path::PathBuf, rc::Rc};

use super::command;
use crate::{
    env::{Environment, Secret},
    fleet::{
        Fleet,
        locate::Running,
        secrets::Secrets,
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
    let line = command::resolve(table, session, Some(running)).ok().filter(|_| is_whole);
    let line = line.map(|line| without_prompt(session, &line));
    match wanted {
        Some(wanted) => {
            let secrets = Secrets::of(session, wanted, Some(running));
            store_launch(&mut record, session, line, held, wanted, &secrets);
        }
        None => {
            record.command = record.command.take().filter(|stored| Some(stored) == line.as_ref())
        }
    }
    record
}

/// The record of a running session, if the stored one is behind: on another conversation, with a
/// word that has turned out to be a value, or in a roll that has ended. After a crash,
/// `start --all` has only the records to go by.
pub fn moved_on(fleet: &Fleet, survey: &Survey, seen: &Seen, sources: &Sources) -> Option<Record> {
    let (session, running, stored) = (&seen.session, seen.running()?, &seen.session.record);
    if stored
        .intent
        .as_ref()
        .is_some_and(|intent| intent.stopping.contains(&running.job.root.process))
    {
        return None;
    }
    let wanted = sources.wanted(fleet, session, running.env.as_ref());
    let holds_value = wanted.as_ref().is_some_and(|wanted| {
        let secrets = Secrets::new(session, wanted, &[running.env.as_ref()]);
        let words = stored.command.iter().flat_map(CommandLine::words);
        words
            .chain(stored.variables.values().map(|value| &**value))
            .any(|word| secrets.are_in(word))
    });
    let is_due = holds_value || stored.intent.is_some();
    if stored.origin == Origin::Registered && !is_due {
        return None;
    }
    let id = seen.conversation(survey).and_then(Result::ok);
    let is_same = stored.conversation == id && stored.process == Some(running.job.root.process);
    if !is_due && (is_same || id.is_none()) {
        return None;
    }
    let id = id.as_deref().or(stored.conversation.as_deref());
    let current = record(fleet, &survey.table, session, Some(running), wanted.as_ref(), id);
    Some(Record { server: survey.server, intent: None, ..current })
}

/// Stores the command, and the few variables that say where the program and its conversations
/// are. Whichever holds a value is left out.
pub fn store_launch(
    record: &mut Record,
    session: &Session,
    line: Option<CommandLine>,
    env: Option<&Environment>,
    wanted: &Wanted,
    secrets: &Secrets,
) {
    let folders = session.harness.iter().flat_map(|harness| harness.folder_variables());
    let variables: Vec<_> = ["PATH".to_owned(), "HOME".to_owned()]
        .into_iter()
        .chain(folders)
        .filter(|name| wanted.values.get(name).is_none() && !wanted.absent.contains(name))
        .filter_map(|name| Some((env?.get(&name)?.expose(), name)))
        .collect();
    let words = line.iter().flat_map(CommandLine::words);
    record.withheld = secrets.traces_in(words.chain(variables.iter().map(|(value, _)| *value)));
    record.command = line.filter(|line| !line.words().any(|word| secrets.are_in(word)));
    if env.is_some() {
        let clear = variables.into_iter().filter(|(value, _)| !secrets.are_in(value));
        record.variables = clear.map(|(value, name)| (name, Word::new(value))).collect();
    }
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
