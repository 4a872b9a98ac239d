//! The end of a roll: how the fleet stands, what to run next, and the exit code.

use std::collections::BTreeMap;

use serde_json::json;

use super::{
    console::{BOLD, Console, count},
    global::Global,
    offer::{
        quote, {self},
    },
    report::Live,
    signals,
};
use crate::model::{
    Admission, Filter, Options, Outcome, Report, Request, Row, Skip, Tally, Trouble,
};

/// Prints the JSON document, and gives the exit code.
pub fn finish(live: &Live, console: &Console, report: &Report, options: &Options) -> u8 {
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
            "dryRun": options.dry_run,
        })
    };
    console
        .finish(document, signals::exit_code().unwrap_or((!report.is_success(options.goal)).into()))
}

/// Says what was done, and who still holds a retired value.
pub fn sum_up(live: &Live, console: &Console, report: &Report, options: &Options) {
    let mut outcomes = BTreeMap::<_, usize>::new();
    report.rows.iter().for_each(|row| *outcomes.entry(row.outcome).or_default() += 1);
    let done: Vec<_> = outcomes
        .into_iter()
        .map(|(outcome, number)| format!("{number} {}", live.label(outcome)))
        .collect();
    let Tally { unchecked, is_compared, .. } = &report.tally;
    let ((stale, found_stale), (outdated, found_outdated)) =
        (split(&report.tally, Filter::STALE), split(&report.tally, Filter::OUTDATED));
    let behind = stale.len()
        + found_stale
        + if options.counted().outdated { outdated.len() + found_outdated } else { 0 };
    let done = match &done[..] {
        [] if behind > 0 => "Nothing was restarted".into(),
        [] => "Nothing to do".into(),
        done => done.join(", "),
    };
    let tell = |sessions: usize, found: usize, [one, many]: [&str; 2]| {
        let who = match (sessions, found) {
            (_, 0) => count(sessions, "session"),
            (0, _) => count(found, "unmanaged agent"),
            _ => format!("{} and {}", count(sessions, "session"), count(found, "unmanaged agent")),
        };
        format!("{who} {}", if sessions + found == 1 { one } else { many })
    };
    let mut summary = format!("{done}. ");
    if options.counted().outdated {
        summary +=
            &tell(outdated.len(), found_outdated, ["is still outdated. ", "are still outdated. "]);
    }
    if !is_compared && (options.counted().outdated || options.keep_env) {
        return console.say_in(BOLD, &(summary + "No values were compared."));
    }
    summary += &tell(
        stale.len(),
        found_stale,
        ["still holds a retired value", "still hold a retired value"],
    );
    let leftovers: usize = report.rows.iter().map(|row| row.leftovers.len()).sum();
    if leftovers > 0 {
        summary += &format!(", and so may {}", count(leftovers, "leftover"));
    }
    if *unchecked > 0 {
        summary += &format!("; {unchecked} could not be checked");
    }
    if report.tally.keeping > 0 {
        summary += &format!(". {}", keeping(report.tally.keeping));
    }
    console.say_in(BOLD, &(summary + "."));
}

pub fn keeping(sessions: usize) -> String {
    format!(
        "{} kept a value of the project's own, which may be a copy of a retired one",
        count(sessions, "session")
    )
}

/// What to run after a restart of `selection`, or after a start if there is none.
pub fn next_step(
    report: &Report,
    options: &Options,
    selection: Option<&Request>,
    global: &Global,
) -> String {
    let ((stale, found_stale), (outdated, found_outdated)) =
        (split(&report.tally, Filter::STALE), split(&report.tally, Filter::OUTDATED));
    let adopts = selection.is_some_and(|it| matches!(it.admission, Admission::Picked));
    let has_flag = global.env_command.is_some() || !global.env_file.is_empty();
    let except = selection.map_or(&[][..], |selection| &selection.pick.except);
    let mut chosen: String =
        except.iter().map(|name| format!(" --except {}", quote(name))).collect();
    let is_whole = selection.is_some_and(|selection| !selection.pick.is_by_name());
    let is_left = |row: &&Row| stale.contains(&row.name) && !options.dry_run;

    let is_outdated = options.counted().outdated && outdated.len() + found_outdated > 0;
    let selector = match (is_outdated, stale.len() + found_stale) {
        (true, 0) if options.keep_env => " --outdated --keep-env",
        (true, 0) => " --outdated",
        (true, _) => " --stale --outdated",
        (false, _) => " --stale",
    };
    let left: String =
        report.rows.iter().filter(is_left).map(|row| format!(" {}", quote(&row.name))).collect();
    // A source that was given for some sessions must not reach the others.
    let keeps_flag = is_whole || (has_flag && !left.is_empty());
    chosen = if keeps_flag && !is_whole { left } else { format!("{selector}{chosen}") };
    let adopt = if is_whole && adopts && has_flag { " --adopt" } else { "" };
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
    let others_are_stale = (is_whole || !has_flag)
        && stale
            .iter()
            .chain(outdated.iter().filter(|_| is_outdated))
            .any(|name| !except.contains(name));
    if options.dry_run && any(|row| row.outcome == Outcome::WouldRestart) {
        "the same command without --dry-run".into()
    } else if any(|row| row.outcome == Outcome::Waiting) {
        format!("answer the prompt, then {}", again(""))
    } else if !report.broken_programs.is_empty() {
        format!("install a program that works, then {}", again(""))
    } else if any(|row| {
        matches!(row.why.trouble, Some(Trouble::ValueIgnored(_)))
            || matches!(row.why.skip, Some(Skip::ValueIgnored(_)))
    }) {
        format!("correct the file that is named above, then {}", again(""))
    } else if any(|row| row.rolled_back) {
        format!("check the new values, then {}", again(""))
    } else if any(|row| {
        matches!(row.why.trouble, Some(Trouble::DaemonStale(..)))
            || matches!(row.why.skip, Some(Skip::OnlyDaemon(_)))
    }) {
        again(" --refresh-daemons")
    } else if any(|row| matches!(row.why.skip, Some(Skip::Busy(_)))) {
        format!("{}, with --now if it cannot wait", again(""))
    } else if (found_stale > 0 || (is_outdated && found_outdated > 0)) && (is_whole || !has_flag) {
        again(" --adopt")
    } else if others_are_stale || (keeps_flag && !is_whole) {
        let is_in_the_way = |row: &Row| {
            is_left(&row) && row.why.skip.as_ref().is_some_and(|it| !matches!(it, Skip::Halted(_)))
        };
        let first =
            report.rows.iter().any(is_in_the_way).then_some("see to what was skipped, then ");
        format!("{}{}", first.unwrap_or_default(), again(""))
    } else if let Some(row) = report.rows.iter().find(|row| !row.leftovers.is_empty()) {
        offer::with_source(global, &format!("restart {} --kill-leftovers", quote(&row.name)))
    } else if adopts {
        "`loop status`".into()
    } else {
        command("status".into())
    }
}

/// The managed agents that are behind in this way, and how many found ones are.
fn split(tally: &Tally, filter: Filter) -> (Vec<String>, usize) {
    let (managed, found): (Vec<_>, Vec<_>) = tally.laggards(filter).partition(|it| it.is_managed);
    (managed.into_iter().map(|it| it.name.clone()).collect(), found.len())
}
