//! The end of a roll: how the fleet stands, what to run next, and the exit code.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    console::{BOLD, Console, NOTICE, count},
    global::Global,
    next::{
        Ran, {self},
    },
    offer::Offers,
    report::Live,
    signals,
};
use crate::model::{Behind, Elsewhere, Options, Report, Row, Tally};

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

/// Says what was done, how the agents stand and what to do next, and gives the exit code.
pub fn conclude(
    live: &Live,
    console: &Console,
    report: &Report,
    options: &Options,
    ran: Ran,
    global: &Global,
) -> u8 {
    console.say_in(BOLD, &sentence(live, report, options, ran));
    report.tally.elsewhere.iter().for_each(|server| console.say_in(NOTICE, &elsewhere(server)));
    let shells = report.tally.shells;
    if shells > 0 {
        console.say(&format!(
            "An old key is still in {} here, as loop audit shows.",
            count(shells, "shell")
        ));
    }
    if let Some(next) = next::after(report, options, ran, &Offers::of(global)) {
        console.say(&format!("Next: {next}"));
    }
    finish(live, console, report, options)
}

pub fn done(live: &Live, report: &Report) -> String {
    let mut outcomes = BTreeMap::<_, usize>::new();
    report.rows.iter().for_each(|row| *outcomes.entry(row.outcome).or_default() += 1);
    let counts =
        outcomes.into_iter().map(|(outcome, number)| format!("{number} {}", live.label(outcome)));
    match Vec::from_iter(counts).join(", ") {
        done if !done.is_empty() => done,
        _ if report.tally.behind.is_empty() => "Nothing to do".into(),
        _ => "Nothing was restarted".into(),
    }
}

pub fn sentence(live: &Live, report: &Report, options: &Options, ran: Ran) -> String {
    let leftovers = report.rows.iter().map(|row| row.leftovers.len()).sum();
    let counts_outdated = options.counted().outdated && matches!(ran, Ran::Restart(_));
    format!("{}. {}", done(live, report), standing(&report.tally, leftovers, counts_outdated))
}

/// Scripts look for "0 sessions still hold a retired value.", so a full stop follows it only if all is well.
fn standing(tally: &Tally, leftovers: usize, counts_outdated: bool) -> String {
    let tell = |test: &dyn Fn(&Behind) -> bool, [one, many]: [&str; 2]| {
        let (managed, found): (Vec<_>, Vec<_>) =
            tally.behind.iter().filter(|it| test(&it.behind)).partition(|it| it.is_managed);
        let who = match (managed.len(), found.len()) {
            (0, 0) => "0 sessions".into(),
            (managed, 0) => count(managed, "agent"),
            (0, found) => count(found, "unmanaged agent"),
            (managed, found) => format!("{managed} managed and {found} unmanaged agents"),
        };
        format!("{who} {}", if managed.len() + found.len() == 1 { one } else { many })
    };
    let mut text = String::new();
    if counts_outdated || tally.behind.iter().any(|it| it.behind.is_outdated()) {
        text += &tell(&Behind::is_outdated, ["is still outdated. ", "are still outdated. "]);
    }
    if !tally.is_compared && tally.unchecked > 0 {
        return text
            + "No values were compared; to name your keys, pass --env-file, --env-command or --from-shell.";
    }
    text += &tell(
        &|it| !it.retired().is_empty(),
        ["still holds a retired value", "still hold a retired value"],
    );
    let lacking: BTreeSet<_> = tally.behind.iter().flat_map(|it| it.behind.lacking()).collect();
    if leftovers > 0 {
        text += &format!(", and so may {}", count(leftovers, "leftover"));
    }
    if !lacking.is_empty() {
        text += &format!(
            "; {} {}",
            tell(&|it| !it.lacking().is_empty(), ["lacks", "lack"]),
            Vec::from_iter(lacking).join(", ")
        );
    }
    if tally.unchecked > 0 {
        text += &format!("; {} could not be checked", tally.unchecked);
    }
    if tally.keeping > 0 {
        text += &format!(". {}", keeping(tally.keeping));
    }
    text + "."
}

pub fn keeping(agents: usize) -> String {
    format!(
        "{} kept a value of the project's own, which may be a copy of a retired one",
        count(agents, "agent")
    )
}

pub fn elsewhere(Elsewhere { name, behind }: &Elsewhere) -> String {
    match behind {
        Some(behind) => {
            format!("Another tmux server, {name}, has {} behind.", count(*behind, "agent"))
        }
        None => format!("Another tmux server, {name}, could not be checked."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        env::Secret,
        model::{Cause, Difference, Laggard},
    };

    #[test]
    fn the_closing_line_says_what_is_true_of_each_and_is_an_all_clear_only_if_all_is_well() {
        let some = Some(Secret::new("made-up").fingerprint());
        let differing =
            |held| Cause::Variables(vec![Difference { name: "KEY".into(), held, declared: some }]);
        let tally = |causes: &[(Cause, bool)]| {
            let laggard = |(cause, is_managed): &(Cause, bool)| Laggard {
                name: "api".into(),
                is_managed: *is_managed,
                behind: Behind(vec![cause.clone()]),
            };
            Tally {
                behind: causes.iter().map(laggard).collect(),
                is_compared: true,
                ..Tally::default()
            }
        };
        for (tally, words) in [
            (tally(&[]), "0 sessions still hold a retired value."),
            (
                tally(&[(differing(some), true), (differing(some), false)]),
                "1 managed and 1 unmanaged agents still hold a retired value.",
            ),
            (
                tally(&[(differing(None), true)]),
                "0 sessions still hold a retired value; 1 agent lacks KEY.",
            ),
            (
                tally(&[(Cause::Login(None), true)]),
                "1 agent is still outdated. 0 sessions still hold a retired value.",
            ),
            (
                Tally { unchecked: 2, ..tally(&[]) },
                "0 sessions still hold a retired value; 2 could not be checked.",
            ),
            (
                Tally { unchecked: 2, ..Tally::default() },
                "No values were compared; to name your keys, pass --env-file, --env-command or --from-shell.",
            ),
        ] {
            assert_eq!(standing(&tally, 0, false), words);
        }
    }
}
