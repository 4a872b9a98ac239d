//! What has changed among the things that an agent read at its start.
//!
//! Each file is compared with its fingerprint in the first record of the process. With no such
//! record its time is compared with the process's start, where that is sound. Else nothing is claimed.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::program;
use crate::{
    argv::CommandLine,
    harness::{Agent, Cached, Harness, version_of},
    model::{Cause, Settings},
    observe::find::{Located, command},
    process::Process,
    store::{Baseline, baseline},
};

/// Stands in the baseline for a file that had changed before it was first seen.
const CHANGED: &str = "changed";

thread_local! {
    static PROGRAMS: Cached<String> = Cached::default();
    static WHOLE_FILES: Cached<String> = Cached::default();
}

#[derive(Clone, Default)]
pub struct StartFiles {
    pub causes: Vec<Cause>,
    /// A login file that was written after it was read, and that may hold the same account still.
    pub doubtful_login: Option<PathBuf>,
    /// What the record should hold from now on.
    pub baseline: Baseline,
    /// The files that were looked at.
    pub paths: Vec<PathBuf>,
    /// Differs whenever one of them changes again.
    pub signature: String,
}

impl StartFiles {
    pub fn of(settings: &Settings, located: &Located) -> Self {
        let (Some((running, _)), Some((agent, harness))) = (located.agent(), located.as_agent())
        else {
            return Self::default();
        };
        let session = &located.session;
        // Its PATH and HOME say which files are its own. One that is exiting has neither.
        if running.env.is_none() {
            return Self { baseline: session.record.baseline.clone(), ..Self::default() };
        }
        let command = session
            .harness
            .as_ref()
            .and_then(|_| command::resolve(agent.table, session, Some(running)).ok());
        Self::read(settings, harness, &agent, command.as_ref(), &session.record.baseline)
    }

    /// `command` is the one that would start it again, which may lead through a shim.
    pub fn read(
        settings: &Settings,
        harness: &Harness,
        agent: &Agent,
        command: Option<&CommandLine>,
        known: &Baseline,
    ) -> Self {
        let mut changes = Self::default();
        let Some(&main) = agent.processes.first() else { return changes };
        changes.compare_program(harness, agent, main, command, known);
        let daemon = harness.daemon_of(agent).map(|daemon| daemon.process);
        for file in harness.read_once(agent) {
            let daemon = daemon.filter(|_| file.is_login);
            let mut is_rewritten = false;
            let is_later = |reader: Process| {
                let written = || fs::metadata(&file.path).and_then(|file| file.modified());
                is_rewritten = (file.is_dated || file.is_login)
                    && written().is_ok_and(|time| reader.is_older_than(time));
                is_rewritten && file.is_dated
            };
            let content = file.content.as_ref().map(|content| content.fingerprint().to_string());
            if changes.differs(
                known,
                daemon.unwrap_or(main),
                file.path.as_os_str(),
                content,
                is_later,
            ) {
                changes.causes.push(if file.is_login {
                    Cause::Login(daemon.map(|daemon| daemon.pid))
                } else {
                    Cause::Settings(file.path.clone())
                });
            } else if is_rewritten {
                changes.doubtful_login = Some(file.path.clone());
            }
            changes.paths.push(file.path);
        }
        for path in &settings.config.watch_files {
            let read = |path: &Path| {
                Some(baseline::of(&*String::from_utf8_lossy(
                    &path.is_file().then(|| fs::read(path))?.ok()?,
                )))
            };
            let content = WHOLE_FILES.with(|files| files.get(path, read)).unwrap_or_default();
            if changes.differs(known, main, path.as_os_str(), Some(content.to_string()), |_| false)
            {
                changes.causes.push(Cause::Settings(path.clone()));
            }
            changes.paths.push(path.clone());
        }
        changes
    }

    fn compare_program(
        &mut self,
        harness: &Harness,
        agent: &Agent,
        main: Process,
        command: Option<&CommandLine>,
        known: &Baseline,
    ) {
        let lines: Vec<_> = agent
            .processes
            .iter()
            .filter_map(|&process| {
                Some((process, harness.recognise(&agent.table.invocation(process).argv)?))
            })
            .collect();
        let (binaries, scripts): (Vec<_>, Vec<_>) =
            lines.iter().partition(|(_, line)| line.head.len() == 1);
        let mut is_changed = binaries.iter().any(|(process, line)| {
            program::is_binary_replaced(harness, agent, *process, &line.head[0])
        });
        let mut words: Vec<_> = command
            .into_iter()
            .chain(scripts.iter().map(|(_, line)| line))
            .filter_map(|line| line.head.last())
            .collect();
        words.dedup();
        for word in &words {
            let path = program::locate(word, agent);
            let identify = |path: &Path| program::identity(path);
            let content = path
                .as_ref()
                .and_then(|path| PROGRAMS.with(|known| known.get(path, identify)))
                .unwrap_or_default();
            // A binary that is the very one it runs is no change, whatever became of the links to it.
            let is_own = || {
                agent.processes.iter().filter_map(|process| process.program()).any(|own| {
                    !own.is_removed
                        && path.as_ref().and_then(|path| path.canonicalize().ok()) == Some(own.path)
                })
            };
            let is_later = |reader| {
                path.as_ref().map_or(Path::new(&***word).is_absolute(), |path| {
                    program::is_born_after(path, reader)
                })
            };
            is_changed |=
                self.differs(known, main, word, Some(content.to_string()), is_later) && !is_own();
            self.paths.extend(path);
        }
        let updates = harness.updates(agent);
        if harness.updates_itself() {
            let content = |file: &PathBuf| {
                format!("{} {}", file.display(), fs::read_to_string(file).unwrap_or_default())
            };
            // It unpacks the version that it runs as it starts.
            let is_later = |reader: Process| {
                let made = updates
                    .iter()
                    .filter_map(|file| file.metadata().and_then(|it| it.modified()).ok());
                made.max().is_some_and(|time| time > reader.started_at() + Duration::from_secs(60))
            };
            let all = baseline::of(updates.iter().map(content).collect::<String>());
            is_changed |=
                self.differs(known, main, "its own updates".as_ref(), Some(all), is_later);
        }
        if is_changed {
            let binary = || {
                agent
                    .processes
                    .last()?
                    .program()
                    .filter(|binary| !binary.is_removed && !binaries.is_empty())
            };
            let old = harness
                .pid_file(agent)
                .and_then(|file| file.version)
                .or_else(|| version_of(&binary()?.path));
            self.causes.push(Cause::Program {
                old,
                new: self.paths.first().and_then(|path| version_of(path)),
            });
        }
    }

    /// Whether what `reader` found under `name` was not `content`. That is `None` where it cannot be told now.
    fn differs(
        &mut self,
        known: &Baseline,
        reader: Process,
        name: &OsStr,
        content: Option<String>,
        is_later: impl FnOnce(Process) -> bool,
    ) -> bool {
        let key = baseline::key(reader, name);
        let first = || {
            if is_later(reader) { Some(CHANGED.to_owned()) } else { content.clone() }
        };
        let Some(then) = known.get(&key).cloned().or_else(first) else { return false };
        self.signature += content.as_deref().unwrap_or_default();
        let differs = content.is_some_and(|content| content != then);
        self.baseline.insert(key, then);
        differs
    }
}
