//! The file in which a running Claude Code says what it is doing.

use std::{ffi::OsString, path::PathBuf};

use serde_json::Value;

use super::settings::config_folder;
use crate::{
    harness::{Agent, Momentary, files::read_json, stamp},
    process::Process,
};

thread_local! {
    static FILES: Momentary<OsString, Option<Value>> = Momentary::default();
}

/// `sessions/<pid>.json`, which the agent keeps from when it is ready until it exits.
pub fn pid_file(agent: &Agent) -> Option<(PathBuf, Value)> {
    let folder = config_folder(agent.env, agent.cwd).join("sessions");
    agent.processes.iter().find_map(|process| {
        let read = |pid: i32| {
            let path = folder.join(format!("{pid}.json"));
            let file = FILES.with(|known| known.get(path.clone().into(), || read_json(&path)))?;
            describes(&file, *process).then_some((path, file))
        };
        let inner =
            || stamp(&folder).and_then(|_| process.inner_pid()).filter(|&pid| pid != process.pid);
        read(process.pid).or_else(|| read(inner()?))
    })
}

/// KILL leaves a pid file behind, for the next process that gets the pid.
fn describes(file: &Value, process: Process) -> bool {
    let start = &file["procStart"];
    start.is_null() || start.to_string().trim_matches('"') == process.start.to_string()
}
