//! What goes into a session's record, so that it can come back with no process to copy from.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use super::{by_hand, places::place_of};
use crate::{
    argv::{CommandLine, shell_code},
    env::Environment,
    model::{Session, Settings},
    observe::{
        Observed,
        find::{Running, command},
    },
    process::Table,
    store::{ClearedCommand, Origin, Place, Record, Text},
};

/// The folder that the next process starts in.
pub fn folder(session: &Session, running: Option<&Running>) -> PathBuf {
    let observed = running.filter(|running| {
        // A plain command may have changed folder since, and its arguments mean the first.
        let began_elsewhere = command::is_recorded(session, running)
            && (session.harness.is_none()
                || running.is_wrapped()
                || session
                    .record
                    .command
                    .iter()
                    .any(|command| shell_code(&command.line().argv()).is_some()));
        session.record.origin != Origin::Registered && !began_elsewhere
    });
    observed
        .and_then(|running| {
            let first = session
                .harness
                .as_ref()
                .and_then(|harness| harness.start_folder(&running.agent(&Table::default(), "")));
            first.or_else(|| running.outermost().cwd())
        })
        .unwrap_or_else(|| session.record.cwd.as_path().to_owned())
}

/// The session's record, brought up to date from its process if that still lives.
pub fn record(settings: &Settings, observed: &Observed, conversation: Option<String>) -> Record {
    let (session, table) = (&observed.session, &observed.scene.table);
    let mut record = Record { conversation, ..session.record.clone() };
    record.the_loop_rule = session.handover.as_ref().and_then(|handover| handover.rule);
    if observed.expected.source().is_some() {
        record.kept = observed
            .expected
            .kept
            .clone()
            .into_iter()
            .chain(observed.expected.overlaid.clone())
            .collect();
    }
    record.config = record.config.or_else(|| settings.config.path.clone());
    record.deployment =
        session.handover.as_ref().map(|it| it.deployment.given_path.clone()).or(record.deployment);
    if let Some(line) = &session.first_command {
        store_launch(&mut record, observed, Some(line), Some(&settings.caller.env));
    }
    let Some(running) = observed.running().filter(|running| running.main.process.is_alive()) else {
        return record;
    };
    let root = &running.job.root;
    record.cwd = Text::new(folder(session, Some(running)));
    record.set_running(root.process, observed.scene.server);
    record.inner_agent = running.inner_agent();
    record.umask = running.main.process.umask();
    record.home =
        observed.as_agent().and_then(|(agent, harness)| harness.home(&agent)).map(Text::new);
    record.baseline.clone_from(&observed.files.baseline);
    record.announces = record.announces
        || session
            .harness
            .iter()
            .any(|harness| harness.sign(&running.agent(table, ""), &|| None).is_announced());

    // Brought back without its sandbox, it would have more rights than it had.
    let server = table.get(running.job.leader.pid).map(|leader| leader.parent);
    let mut parents = server.into_iter().chain([root.parent]).filter_map(|pid| table.get(pid));
    let is_whole = command::is_recorded(session, running)
        || parents.all(|parent| table.are_confined_alike(parent.process, running.outermost()));
    let line = command::resolve(table, session, Some(running)).ok().filter(|_| is_whole);
    let bare = line.as_ref().map(|line| command::without_prompt(session, line));
    // With its source unread, any value that it holds may be a declared one. What was cleared before stays so.
    if !(observed.is_blind()
        && bare.is_some()
        && record.command.as_ref().map(ClearedCommand::line) == bare)
    {
        store_launch(&mut record, observed, line.as_ref(), observed.held());
        by_hand::store(settings, &mut record, observed);
    }
    record.place = storable_place(observed);
    record
}

/// The record of a sleeper, if its pane has moved, or its sleep was cut off before it was written down.
pub fn asleep(observed: &Observed) -> Option<Record> {
    let mut record = Record { place: storable_place(observed), ..observed.session.record.clone() };
    record.set_asleep(observed.life.placeholder()?.job.root.process, observed.scene.server);
    (record != observed.session.record).then_some(record)
}

/// Makes this run's switch, or its end, last.
pub fn switch(record: &mut Record, observed: &Observed) {
    let session = &observed.session;
    if session.switch.is_none() && !observed.is_asleep() {
        record.unswitched.clear();
    } else if let Some(held) = observed
        .life
        .occupant()
        .and_then(|it| it.env.as_ref())
        .filter(|_| session.record.switch.is_none())
    {
        let names = session.harness.iter().flat_map(|harness| harness.folder_variables());
        record.unswitched = names
            .filter_map(|name| Some((name.to_owned(), Text::new(held.get(name)?.expose()))))
            .collect();
    }
    record.switch.clone_from(&session.switch);
}

/// Takes that back.
pub fn no_switch(record: &mut Record, observed: &Observed) {
    let Record { switch, unswitched, .. } = observed.session.record.clone();
    (record.switch, record.unswitched) = (switch, unswitched);
}

/// A program can put any text into its window's name.
fn storable_place(observed: &Observed) -> Option<Place> {
    let mut place = place_of(observed.pane()?);
    if !place.window_name.is_empty() && observed.secrets(None).are_in(&place.window_name) {
        place.window_name.clear();
    }
    Some(place)
}

/// The record of a running session, if the stored one is behind: on another conversation, or with a
/// word that has turned out to be a value. After a crash,
/// `start --all` has only the records to go by.
pub fn moved_on(settings: &Settings, observed: &Observed) -> Option<Record> {
    let (root, stored) = (observed.running()?.job.root.process, &observed.session.record);
    let secrets = observed.secrets(None);
    let is_due = observed.life.is_restarting()
        || observed.expected.kept.keys().any(|name| !stored.kept.contains_key(name))
        || stored
            .command
            .iter()
            .any(|command| ClearedCommand::new(&command.line(), &secrets).is_none())
        || stored.variables.values().any(|value| secrets.are_in(value))
        || *stored != stored.without_secrets();
    if stored.origin == Origin::Registered && !is_due {
        return None;
    }
    let id = observed.conversation().and_then(Result::ok);
    let has_moved = id.is_some()
        && (stored.conversation != id
            || stored.process != Some(root)
            || observed.files.baseline != stored.baseline);
    let id = id.or_else(|| stored.conversation.clone());
    let has_changed_place =
        stored.process == Some(root) && stored.place != storable_place(observed);
    (is_due || has_moved || has_changed_place).then(|| record(settings, observed, id))
}

/// Stores the command, and the few variables of `env` that say where the program and its
/// conversations are. Whichever holds a value is left out.
fn store_launch(
    record: &mut Record,
    observed: &Observed,
    line: Option<&CommandLine>,
    env: Option<&Environment>,
) {
    let (session, secrets) = (&observed.session, observed.secrets(env));
    let line = line.map(|line| command::without_prompt(session, line));
    let folders =
        session.harness.iter().flat_map(|harness| harness.folder_variables().map(String::from));
    let variables: Vec<_> = ["PATH".to_owned(), "HOME".to_owned()]
        .into_iter()
        .chain(folders)
        .filter(|name| !observed.expected.covers(name))
        .filter_map(|name| Some((env?.get(&name)?.expose(), name)))
        .collect();
    let words = line.iter().flat_map(CommandLine::words);
    if line.is_some() && !observed.is_blind() {
        record.withheld = secrets.traces_in(words.chain(variables.iter().map(|(value, _)| *value)));
    }
    record.command = line.as_ref().and_then(|line| ClearedCommand::new(line, &secrets));
    if env.is_some() {
        let clear = variables.into_iter().filter(|(value, _)| !secrets.are_in(value));
        let lasting = |(value, name): (&OsStr, String)| {
            let value = if name == "PATH" {
                with_real_folder(value, record.command.as_ref())
            } else {
                value.into()
            };
            (name, Text::new(value))
        };
        record.variables = clear.map(lasting).collect();
    }
}

/// `path`, and at its end the real folder of a program that it reaches through a link. A version
/// manager makes such a link for each shell, and a reboot removes it.
fn with_real_folder(path: &OsStr, command: Option<&ClearedCommand>) -> OsString {
    let mut folders: Vec<_> = std::env::split_paths(path).collect();
    let name = command
        .and_then(|command| Some(command.line().head.last()?.as_path().file_name()?.to_owned()));
    let own = name.and_then(|name| {
        folders
            .iter()
            .find(|folder| folder.is_absolute() && folder.join(&name).is_file())?
            .canonicalize()
            .ok()
    });
    folders.extend(own.filter(|real| !folders.contains(real)));
    std::env::join_paths(folders).unwrap_or_else(|_| path.into())
}
