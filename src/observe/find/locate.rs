//! Finding a session's process inside a pane: behind a shell, an interpreter or a wrapper.

use std::{ffi::OsString, rc::Rc};

use crate::{
    argv::{CommandLine, base_name, is_interactive_shell, simple_words},
    harness::Harness,
    process::{Invocation, Process, Stat, Table},
    tmux::Pane,
};

/// A recognised agent.
pub struct Sighting {
    pub harness: Rc<Harness>,
    pub stat: Stat,
    pub line: CommandLine,
    /// It, and its children that are the same program.
    pub processes: Vec<Process>,
}

/// Where a process sits in its pane.
#[derive(Clone)]
pub struct Job {
    /// The pane's own process, which leads its terminal session.
    pub leader: Process,
    /// The interactive shell that it was typed into.
    pub shell: Option<Process>,
    /// What the shell or tmux started: the process itself, or its outermost wrapper.
    pub root: Stat,
}

/// The agents at or under `pid`, nearest first.
pub fn agents<'a>(
    table: &'a Table,
    pid: i32,
    harnesses: &'a [Rc<Harness>],
) -> impl Iterator<Item = Sighting> + 'a {
    table.family(pid).into_iter().filter_map(move |stat| {
        let Invocation { argv, .. } = &*table.invocation(stat.process);
        let (harness, line) =
            harnesses.iter().find_map(|harness| Some((harness, harness.recognise(argv)?)))?;
        let is_same_program = |child: &&Stat| {
            child.session == stat.session
                && harness
                    .recognise(&table.invocation(child.process).argv)
                    .is_some_and(|own| own.args.ends_with(&line.args))
        };
        // A launcher may start the program again, twice over.
        let (mut processes, mut next) = (vec![stat.process], 0);
        while let Some(parent) = processes.get(next).filter(|_| next < 8) {
            processes.extend(
                table.children(parent.pid).filter(is_same_program).map(|child| child.process),
            );
            next += 1;
        }
        Some(Sighting { harness: Rc::clone(harness), stat: stat.clone(), line, processes })
    })
}

/// The agent of a pane: the job `recorded` if that lives, else the one that has the keyboard.
pub fn agent_in(
    table: &Table,
    pane: &Pane,
    harnesses: &[Rc<Harness>],
    recorded: Option<Process>,
) -> Option<(Sighting, Job)> {
    let leader = table.get(pane.pid?)?;
    let recorded = recorded.filter(|process| table.has(*process));
    let mut fallback = None;
    for found in agents(table, leader.pid(), harnesses) {
        let job = Job::of(table, leader, &found.stat);
        if recorded.map_or(job.root.is_foreground(), |recorded| recorded == job.root.process) {
            return Some((found, job));
        }
        fallback.get_or_insert((found, job));
    }
    fallback
}

impl Job {
    fn of(table: &Table, leader: &Stat, process: &Stat) -> Self {
        let mut root = process;
        for parent in table.lineage(process.parent).take_while(|_| process.pid() != leader.pid()) {
            // A shell on another terminal cannot be typed into, so it counts as a wrapper.
            if parent.session == leader.session
                && parent.group != root.group
                && is_interactive_shell(&parent.process.argv())
            {
                return Self {
                    leader: leader.process,
                    shell: Some(parent.process),
                    root: root.clone(),
                };
            }
            root = parent;
            if parent.pid() == leader.pid() {
                break;
            }
        }
        Self { leader: leader.process, shell: None, root: leader.clone() }
    }

    /// The job that has a pane's keyboard, unless that is a shell at its prompt.
    pub fn foreground(table: &Table, pane: &Pane) -> Option<Self> {
        let leader = table.get(pane.pid?)?;
        let front = table.get(leader.foreground).unwrap_or(leader);
        (!is_interactive_shell(&front.process.argv())).then(|| Self::of(table, leader, front))
    }
}

/// Whether tmux was told to run this harness's program in the pane.
pub(super) fn was_started_as(pane: &Pane, harness: &Harness) -> bool {
    let words: Vec<OsString> = shlex::Shlex::new(&pane.start_command).map(OsString::from).collect();
    // tmux hands a lone word to a shell.
    let words =
        if let [script] = &words[..] { simple_words(script).unwrap_or_default() } else { words };
    let by_env = words.first().is_some_and(|first| base_name(first) == "env");
    CommandLine::of_command(&words, &harness.programs)
        .is_some_and(|line| by_env || line.head.len() == 1)
}
