//! Prompts that Claude Code has scheduled, as its transcript shows them.

use std::{
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde_json::Value;

use crate::{
    harness::{
        backwards::{TAIL, lines_backwards, lines_holding, records_backwards},
        files::time_in,
    },
    process::Process,
};

/// No restart takes longer, so a prompt that is due later is restored in time.
const DOWNTIME: Duration = Duration::from_secs(60);

fn is_deleted(transcript: &Path, job: &Value) -> bool {
    let id = job["id"].as_str().unwrap_or_default();
    lines_backwards(transcript, r#""name":"CronDelete""#, TAIL)
        .any(|line| String::from_utf8_lossy(&line).contains(id))
}

/// Whether a restart now would drop one: a wake-up, one that falls due meanwhile, or one from before a `/clear`.
pub fn would_lose(transcript: &Path, process: Process) -> bool {
    let now = SystemTime::now();
    let is_its_own = |record: &Value| {
        time_in(&record["timestamp"])
            .is_none_or(|time| time + Duration::from_secs(1) >= process.started_at())
    };
    let is_due = |record: Value| {
        let time = |key: &str| {
            record["toolUseResult"][key].as_u64().map(|ms| UNIX_EPOCH + Duration::from_millis(ms))
        };
        time("scheduledFor") > Some(now)
            || time("nextFireAt").is_some_and(|time| (now..now + DOWNTIME).contains(&time))
    };
    let results = |mention| records_backwards(transcript, mention, TAIL / 4).take_while(is_its_own);
    // A `/clear` notes these at the very start of the new transcript.
    let carried = lines_holding(transcript, "otherArmed", 0..16 << 10)
        .filter_map(|line| serde_json::from_slice(&line).ok());
    let is_armed = |record: Value| {
        record["attachment"]["otherArmed"]
            .as_array()
            .is_some_and(|jobs| jobs.iter().any(|job| !is_deleted(transcript, job)))
    };
    results("scheduledFor").take(1).chain(results("nextFireAt")).any(is_due)
        || carried.filter(is_its_own).any(is_armed)
}

/// Whether any job is still to run.
pub fn has_job(transcript: &Path) -> bool {
    let is_live = |record: Value| {
        let job = &record["toolUseResult"];
        let is_ahead = job["nextFireAt"]
            .as_u64()
            .is_some_and(|ms| UNIX_EPOCH + Duration::from_millis(ms) > SystemTime::now());
        (is_ahead || job["recurring"] == true) && !is_deleted(transcript, job)
    };
    ["nextFireAt", r#""recurring""#]
        .iter()
        .any(|mention| records_backwards(transcript, mention, TAIL).any(is_live))
}
