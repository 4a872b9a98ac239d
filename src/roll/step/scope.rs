//! Which processes end with a session's.

use crate::{
    observe::Running,
    process::{Process, Scope, Stat},
};

/// Under a shell only the job ends; otherwise everything in the pane's terminal session does.
pub fn scope_of_job(root: &Stat, under_shell: bool) -> Scope {
    Scope {
        required: vec![root.process],
        sessions: if under_shell { Vec::new() } else { vec![root.process] },
        job: under_shell.then(|| root.clone()),
        spared: Vec::new(),
    }
}

pub fn scope_of(running: &Running) -> Scope {
    let mut scope = scope_of_job(&running.job.root, running.job.shell.is_some());
    scope
        .required
        .extend(running.processes.iter().filter(|process| **process != running.job.root.process));
    // A sandbox may give the agent a terminal session of its own.
    if running.main.session != running.job.root.session {
        scope.sessions.extend(Process::find(running.main.session));
    }
    scope.spared.extend(
        running.daemon.iter().flat_map(|daemon| daemon.companions.iter().chain([&daemon.process])),
    );
    scope
}
