//! The end of a roll: how the fleet stands, what to run next, and the exit code.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    console::{BOLD, Console, count},
    global::Global,
    offer::{self, quote},
    report::Live,
    signals,
};
use crate::{
    model::{Options, Outcome, Report, Row, Skip, Tally, Trouble},
    plan::{Selection, Selector},
};

/// Prints the JSON document, and gives the exit code.
pub fn finish(live: &Live, console: &Console, report: &Report, dry_run: bool) -> u8 {
    report.failure.iter().for_each(|failure| console.error(failure));
    let row = |row: &Row| {
        let mut value = json!(row);
        value["detail"] = live.detail(row).into();
        value
    };
    let document = || {
        json!({
            "sessions": report.rows.iter().map(row).collect::<Vec<_>>(),
            "declared": report.fingerprints.keys().collect::<Vec<_>>(),
            "removed": report.removed,
            "fingerprints": report.fingerprints,
            "dryRun": dry_run,
        })
    };
    console.finish(document, signals::exit_code().unwrap_or((!report.is_success()).into()))
}

/// Says what was done, and who still holds a retired value.
pub fn sum_up(live: &Live, console: &Console, report: &Report) {
    let mut outcomes = BTreeMap::<_, usize>::new();
    report.rows.iter().for_each(|row| *outcomes.entry(row.outcome).or_default() += 1);
    let done: Vec<_> = outcomes
        .into_iter()
        .map(|(outcome, number)| format!("{number} {}", live.label(outcome)))
        .collect();
    let Tally { stale, found_stale, unchecked } = &report.tally;
    let done = match &done[..] {
        [] if stale.len() + found_stale > 0 => "Nothing was restarted".into(),
        [] => "Nothing to do".into(),
        done => done.join(", "),
    };
    let holders = match (stale.len(), *found_stale) {
        (stale, 0) => count(stale, "session"),
        (0, found) => count(found, "unmanaged agent"),
        (stale, found) => {
            format!("{} and {}", count(stale, "session"), count(found, "unmanaged agent"))
        }
    };
    let verb = if stale.len() + found_stale == 1 { "holds" } else { "hold" };
    let mut summary = format!("{done}. {holders} still {verb} a retired value");
    let leftovers: usize = report.rows.iter().map(|row| row.leftovers.len()).sum();
    if leftovers > 0 {
        summary += &format!(", and so may {}", count(leftovers, "leftover"));
    }
    if *unchecked > 0 {
        summary += &format!("; {unchecked} could not be checked");
    }
    console.say_in(BOLD, &(summary + "."));
}

/// What to run after a restart of `selection`, or after a start if there is none.
pub fn next_step(
    report: &Report,
    options: &Options,
    selection: Option<&Selection>,
    global: &Global,
) -> String {
    let has_flag = global.env_command.is_some() || !global.env_file.is_empty();
    let except = selection.map_or(&[][..], |selection| &selection.except);
    let mut chosen: String =
        except.iter().map(|name| format!(" --except {}", quote(name))).collect();
    let is_whole =
        selection.is_some_and(|selection| !matches!(selection.selector, Selector::Named { .. }));
    let is_left = |row: &&Row| report.tally.stale.contains(&row.name) && !options.dry_run;
    let left: String =
        report.rows.iter().filter(is_left).map(|row| format!(" {}", quote(&row.name))).collect();
    // A source that was given for some sessions must not reach the others.
    let keeps_flag = is_whole || (has_flag && !left.is_empty());
    chosen = if keeps_flag && !is_whole { left } else { format!(" --stale{chosen}") };
    let adopt = if is_whole && options.adopt && has_flag { " --adopt" } else { "" };
    let command = |arguments: String| {
        if keeps_flag {
            offer::with_source(global, &arguments)
        } else {
            format!("`loop {arguments}`")
        }
    };
    let again = |flag: &str| {
        command(format!("restart{chosen}{}{flag}", if flag == adopt { "" } else { adopt }))
    };

    let any = |pick: fn(&Row) -> bool| report.rows.iter().any(pick);
    let others_are_stale =
        (is_whole || !has_flag) && report.tally.stale.iter().any(|name| !except.contains(name));
    if options.dry_run && any(|row| row.outcome == Outcome::WouldRestart) {
        "the same command without --dry-run".into()
    } else if any(|row| row.outcome == Outcome::Waiting) {
        format!("answer the prompt, then {}", again(""))
    } else if any(|row| row.rolled_back) {
        format!("check the new values, then {}", again(""))
    } else if any(|row| {
        matches!(row.why.trouble, Some(Trouble::DaemonStale(..)))
            || matches!(row.why.skip, Some(Skip::OnlyDaemon(_)))
    }) {
        again(" --refresh-daemons")
    } else if any(|row| matches!(row.why.skip, Some(Skip::Busy(_)))) {
        format!("{}, with --now if it cannot wait", again(""))
    } else if report.tally.found_stale > 0 && (is_whole || !has_flag) {
        again(" --adopt")
    } else if others_are_stale || (keeps_flag && !is_whole) {
        again("")
    } else if let Some(row) = report.rows.iter().find(|row| !row.leftovers.is_empty()) {
        offer::with_source(global, &format!("restart {} --kill-leftovers", quote(&row.name)))
    } else if options.adopt {
        "`loop status`".into()
    } else {
        command("status".into())
    }
}
