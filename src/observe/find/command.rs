//! Which command runs a session again, and whether it can.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use super::Running;
use crate::{
    argv::{CommandLine, Word, base_name, shell_code},
    env::Environment,
    harness::Harness,
    model::{Session, Skip},
    process::Table,
    store::{ClearedCommand, Origin},
};

const NPX: &str = "npx";
/// the-loop adds this by its config, so its record does not show it.
const UNRECORDED_FLAG: &str = "--disallowedTools=AskUserQuestion";

/// Whether the recorded command is what began this process. If so it is the better witness: it
/// still shows wrappers that have since exec'd.
pub fn is_recorded(session: &Session, running: &Running) -> bool {
    let record = &session.record;
    let began_it = running.was_launched_as(session.name())
        || (record.origin == Origin::Started && record.process == Some(running.job.root.process));
    record.origin != Origin::Registered && record.command.is_some() && began_it
}

pub fn resolve(
    table: &Table,
    session: &Session,
    running: Option<&Running>,
) -> Result<CommandLine, Skip> {
    let line = candidate(session, running)?;
    match running.zip(session.harness.as_deref()) {
        Some((running, harness)) if !passes_arguments(table, session, &line, running, harness) => {
            Err(Skip::ShellCode)
        }
        _ => Ok(line),
    }
}

/// Whether the arguments that resume an agent would get through what `line` puts before it.
fn passes_arguments(
    table: &Table,
    session: &Session,
    line: &CommandLine,
    running: &Running,
    harness: &Harness,
) -> bool {
    let words = line.argv();
    let Some(live) = running.line.as_ref().filter(|_| harness.recognise(&words).is_none()) else {
        return true;
    };
    let is_program = |code: &OsStr| line.head.last().is_some_and(|program| **program == *code);
    let mut parents = table.lineage(running.main.parent).take_while(|stat| {
        Some(stat.process) != running.job.shell && stat.session == running.job.leader.pid
    });
    if parents.any(|stat| shell_code(&stat.process.argv()).is_some_and(is_program)) {
        return false;
    }
    if is_recorded(session, running) && harness.assigns_ids() {
        // It was given a flag that chooses its conversation.
        return harness.flags.choose_conversation(&running.arguments);
    }
    let (cwd, env) = (
        running.job.root.process.cwd().unwrap_or_default(),
        running.root_environment().unwrap_or_default(),
    );
    !live.args.is_empty()
        || line.takes_words(|word| find_program(word, &cwd, &env).or_else(|| Some(cwd.join(word))))
}

/// The command without its first prompt, or the flags that chose a conversation.
pub fn without_prompt(session: &Session, line: &CommandLine) -> CommandLine {
    let Some(harness) = &session.harness else { return line.clone() };
    let args = harness.flags.kept(&line.args).flag_words().iter().map(Word::new).collect();
    CommandLine { head: line.head.clone(), args }
}

fn candidate(session: &Session, running: Option<&Running>) -> Result<CommandLine, Skip> {
    let on = session.record.conversation.as_ref().map(|id| format!(" on conversation {id}"));
    let unknown = || Skip::UnknownCommand(on.clone().unwrap_or_default());
    let recorded = || session.record.command.as_ref().map(ClearedCommand::line).ok_or_else(unknown);
    match (running, &session.harness, &session.registration) {
        (Some(running), ..) if is_recorded(session, running) => recorded(),
        (None, harness, None) => recorded()
            .map(|line| harness.iter().fold(line, |line, harness| by_name_if_gone(line, harness))),
        (None, Some(harness), Some(_)) => {
            recorded().or_else(|_| registered(session, harness, None))
        }
        (Some(_), Some(harness), Some(_)) => registered(session, harness, running),
        (Some(running), Some(harness), None) => match &running.line {
            Some(_)
                if harness.hides_flags
                    && running.main.process.argv().last().is_some_and(|word| word.is_empty()) =>
            {
                without_flags(running).ok_or_else(unknown)
            }
            Some(line) => {
                observed(running, line, harness).and_then(|line| intact(line).ok_or_else(unknown))
            }
            None => recorded(),
        },
        (Some(running), None, _) => {
            intact(CommandLine::split(&running.main.process.argv(), 0)).ok_or_else(unknown)
        }
        (None, None, Some(_)) => Err(unknown()),
    }
}

/// The command of a program that has overwritten its own, if that had no flags. The overwritten line
/// keeps its length, which is then that of the interpreter and the path that the shell ran.
fn without_flags(running: &Running) -> Option<CommandLine> {
    let typed = running.env.as_ref()?.get("_")?.expose();
    let length: usize = running.main.process.argv().iter().map(|word| word.len() + 1).sum();
    let is_bare = !running.is_wrapped() && length == "node".len() + typed.len() + 2;
    is_bare.then(|| CommandLine { head: vec![Word::new(typed)], args: Vec::new() })
}

/// A version manager may reach a program through a link that lasts only as long as one shell.
fn by_name_if_gone(mut line: CommandLine, harness: &Harness) -> CommandLine {
    let is_gone = |path: &Path| path.is_absolute() && !path.exists();
    let is_direct = harness.recognise(&line.argv()).is_some();
    if is_direct && line.head.last().is_some_and(|program| is_gone(program.as_path())) {
        line.head = harness.programs.iter().take(1).map(Word::new).collect();
    }
    line
}

/// A script's path is that of the version which a version manager had pinned before.
pub fn by_name_if_repinned(
    mut line: CommandLine,
    session: &Session,
    is_repinned: bool,
) -> CommandLine {
    let words = line.argv();
    if let Some(harness) =
        session.harness.as_ref().filter(|it| is_repinned && it.recognise(&words).is_some())
    {
        line.head = harness.programs.iter().take(1).map(Word::new).collect();
    }
    line
}

/// As the-loop would resume it, under whatever wrapper it has now.
fn registered(
    session: &Session,
    harness: &Harness,
    running: Option<&Running>,
) -> Result<CommandLine, Skip> {
    let live = running.and_then(|running| Some((running, running.line.as_ref()?)));
    let head = match live {
        Some((running, line)) if running.is_wrapped() => observed(running, line, harness)?.head,
        _ => harness.programs.iter().take(1).map(Word::new).collect(),
    };
    let live_args = live.map_or(&[][..], |(_, line)| &line.args);
    let listed = session.registration.as_ref().and_then(|registration| registration.args.as_ref());
    let mut args: Vec<_> =
        listed.map_or_else(|| live_args.to_vec(), |args| args.iter().map(Word::new).collect());
    let flag = Word::new(UNRECORDED_FLAG);
    if live_args.contains(&flag) && !args.contains(&flag) {
        args.push(flag);
    }
    Ok(CommandLine { head, args })
}

/// The agent's own command line, or its wrapper's.
fn observed(running: &Running, line: &CommandLine, harness: &Harness) -> Result<CommandLine, Skip> {
    let wrapper = running.outermost().argv();
    let line = if running.outermost() == running.main.process {
        Some(
            by_stable_path(line, running, harness)
                .unwrap_or_else(|| without_outgrown_interpreter(line.clone(), &running.cwd)),
        )
    } else {
        line.within(&wrapper, &harness.programs).or_else(|| through_npx(line, &wrapper, running))
    };
    let line = line.ok_or_else(|| Skip::Wrapped(running.job.root.name.clone()))?;
    Ok(running.code.iter().fold(line, |line, (code, _)| code.again(line)))
}

/// npm overwrites its command line with one word, `npm exec WHAT ARGS`, which has lost its quotes and
/// npm's own flags. It hands those flags on as variables, and the agent shows the arguments.
fn through_npx(line: &CommandLine, wrapper: &[OsString], running: &Running) -> Option<CommandLine> {
    let what = wrapper.first()?.to_str()?.strip_prefix("npm exec ")?.split(' ').next()?;
    let (setting, program) =
        (|name| Some(running.env.as_ref()?.get(name)?.expose()), base_name(line.head.last()?));
    let package =
        setting("npm_config_package").and_then(OsStr::to_str).or((what != program).then_some(what));
    let yes = setting("npm_config_yes").is_some_and(|yes| yes == "true").then(|| "--yes".into());
    let head = [
        Some(NPX.into()),
        yes,
        package.map(|package| format!("--package={package}")),
        Some("--".into()),
        Some(program.into()),
    ];
    let is_command = line.head.last()?.as_path().parent()?.ends_with(".bin");
    is_command.then(|| CommandLine {
        head: head.iter().flatten().map(Word::new).collect(),
        args: line.args.clone(),
    })
}

/// A shim or a link may have led to one version's own path, which an upgrade leaves behind.
fn by_stable_path(line: &CommandLine, running: &Running, harness: &Harness) -> Option<CommandLine> {
    let (shown, env) = (line.head.last()?.as_path(), running.env.as_ref()?);
    // Shells put the path of the command that they run into `_`.
    let typed = env
        .get("_")
        .map(|word| word.expose())
        .filter(|word| harness.recognise(&[word.into()]).is_some());
    let command: &OsStr = harness.programs.first()?.as_ref();
    let leads_here = |found: PathBuf| {
        !shown.exists()
            || (found != shown
                && found.canonicalize().is_ok_and(|real| real.parent() == shown.parent()))
    };
    let word = match typed {
        _ if !shown.is_absolute() => return None,
        Some(typed) => Some(typed).filter(|typed| *typed != shown)?,
        None => {
            find_program(command, &running.cwd, env).is_some_and(leads_here).then_some(command)?
        }
    };
    Some(CommandLine { head: vec![Word::new(word)], args: line.args.clone() })
}

/// An upgrade may have put a binary where the script was.
fn without_outgrown_interpreter(mut line: CommandLine, cwd: &Path) -> CommandLine {
    if let [_, .., script] = &line.head[..] {
        let mut magic = [0; 4];
        if File::open(cwd.join(script.as_path()))
            .and_then(|mut file| file.read_exact(&mut magic))
            .is_ok()
            && magic == *b"\x7fELF"
        {
            line.head = vec![script.clone()];
        }
    }
    line
}

/// A program that sets its title overwrites its arguments, and pads what is left with NULs.
fn intact(line: CommandLine) -> Option<CommandLine> {
    let is_padded = line.args.iter().rev().take_while(|word| word.is_empty()).count() > 1;
    (!line.head.is_empty() && !is_padded).then_some(line)
}

/// The file that `execvp` would run in that folder and on that environment.
pub fn find_program(word: &OsStr, cwd: &Path, env: &Environment) -> Option<PathBuf> {
    which::which_in(word, Some(search_path(cwd, env)), cwd).ok()
}

/// The environment's `PATH`, with each relative folder taken from `cwd`.
pub fn search_path(cwd: &Path, env: &Environment) -> OsString {
    let path = env.get("PATH").map_or("/bin:/usr/bin".as_ref(), |path| path.expose());
    std::env::join_paths(std::env::split_paths(path).map(|folder| cwd.join(folder)))
        .unwrap_or_else(|_| path.into())
}

/// The first program of `line` that would not be found. `held` is the agent's environment, which a
/// wrapper may have given a `PATH` of its own.
pub fn missing_program(
    line: &CommandLine,
    cwd: &Path,
    env: &Environment,
    held: Option<&Environment>,
) -> Option<OsString> {
    let first = line.head.first()?;
    let runs = find_program(first, cwd, env).is_some();
    let is_found = |inner: &Word| {
        **first == *NPX
            || line.head.iter().any(|word| **word == *"-m")
            || cwd.join(inner.as_path()).is_file()
            || [Some(env), held]
                .into_iter()
                .flatten()
                .any(|env| find_program(inner, cwd, env).is_some())
    };
    let missing =
        if runs { line.head[1..].last().filter(|inner| !is_found(inner)) } else { Some(first) };
    missing.map(|word| word.to_os_string())
}
