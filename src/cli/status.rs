//! The front page.

use std::{collections::BTreeSet, path::Path};

use anstyle::Style;
use serde_json::json;

use super::{
    console::{BAD, Console, DIM, GOOD, NOTICE, PLAIN, count},
    context::{
        App, {self},
    },
    global::Global,
    offer::Offers,
    selectors::{
        Selectors, {self},
    },
    summary,
    table::Columns,
};
use crate::{
    argv::quote,
    commands::status::{Status, StatusRow, Verdict, status},
    failure::Result,
    model::{Activity, Behind, Cure, Pick},
};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Only these agents, by name or pane id
    #[arg(value_name = "AGENT")]
    names: Vec<String>,
    #[command(flatten)]
    selectors: Selectors,
    /// Exit 1 if a managed agent has old keys, the keys cannot be read, or the tmux server has died; with --outdated, for that cause too
    #[arg(long)]
    check: bool,
    /// Let unmanaged agents count too; nothing is recorded
    #[arg(long)]
    adopt: bool,
    /// Show the memory that each agent takes
    #[arg(long)]
    memory: bool,
}

pub async fn run(args: &Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let mut pick = args.selectors.pick(&args.names, app)?;
    pick.behind.take_if(|_| args.check);
    let status = status(&app.site, &app.settings, pick.clone(), args.adopt, args.memory).await?;
    status.warnings.iter().for_each(|warning| console.warning(warning.clone()));
    if !console.is_json() && !status.agents.is_empty() {
        table(&status.agents, &app.settings.caller.home).print(console);
    }
    context::announce_rule(app, status.rule, console);
    remarks(&status)
        .into_iter()
        .chain(conclusion(&status))
        .for_each(|(style, text)| console.say_in(style, &text));
    status
        .other_servers
        .iter()
        .for_each(|server| console.say_in(NOTICE, &summary::elsewhere(server)));
    if let Some(next) = next(&status, &pick, &Offers::of(global)) {
        console.say(&format!("Next: {next}"));
    }
    let is_outdated = args.selectors.outdated
        && status.session_environment.sessions.iter().any(|row| row.behind.is_outdated());
    Ok(console.finish(|| json!(status), (args.check && (is_outdated || !status.is_healthy)).into()))
}

/// Those that need the operator come first.
fn urgency(row: &StatusRow) -> u8 {
    match row.life {
        "failed" | "lost" => 0,
        _ if row.activity == Activity::Asking || row.limited => 1,
        _ if row.verdict == Verdict::Stale => 2,
        _ if row.behind.is_outdated() => 3,
        "running" | "restarting" => 4,
        _ => 5,
    }
}

fn why(row: &StatusRow) -> String {
    let own: Vec<_> = row
        .kept
        .iter()
        .filter(|name| !row.stale.contains(name) && !row.withheld.contains(name))
        .map(String::as_str)
        .collect();
    let withheld = row.withheld.iter().map(String::as_str).collect();
    let names = [
        ("old", row.behind.retired()),
        ("lacks", row.behind.lacking()),
        ("kept", own),
        ("without", withheld),
    ];
    let names = names
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(label, names)| format!("{label} {}", names.join(",")));
    let detail = Some(row.detail.clone()).filter(|detail| !detail.is_empty() && detail != row.life);
    let until = row.limited_until.map(|time| format!("until {}", crate::model::minute(time)));
    let switched = row.switched_to.as_ref().map(|source| format!("switched to {source}"));
    Vec::from_iter(until.into_iter().chain(names).chain(detail).chain(switched)).join("; ")
}

fn table(agents: &[StatusRow], home: &Path) -> Columns {
    let mut table =
        Columns::new(&["AGENT", "WHERE", "KIND", "DOING", "MEMORY", "STATE", "WHY", "FOLDER"]);
    let mut rows = Vec::from_iter(agents);
    rows.sort_by_key(|row| urgency(row));
    for row in rows {
        let (style, state) = match row.verdict {
            Verdict::Stale => (BAD, row.verdict.into()),
            _ if row.behind.is_outdated() => (NOTICE, "outdated"),
            Verdict::Fresh => (GOOD, row.verdict.into()),
            Verdict::Unverified => (NOTICE, row.verdict.into()),
            Verdict::NotRunning => (DIM, ""),
        };
        let name = format!("{}{}", row.name, if row.managed { "" } else { "*" });
        let place =
            row.address.as_ref().zip(row.pane).map(|(address, pane)| format!("{address} {pane}"));
        let doing = if row.pids.is_empty() {
            row.life
        } else if row.limited {
            "limited"
        } else {
            row.activity.into()
        };
        let folder = Path::new(&row.cwd)
            .strip_prefix(home)
            .map_or(row.cwd.clone(), |rest| format!("~/{}", rest.display()));
        table.add([
            (PLAIN, &*name),
            (DIM, &place.unwrap_or_default()),
            (PLAIN, &row.harness),
            (if urgency(row) < 2 { NOTICE } else { PLAIN }, doing),
            (PLAIN, &row.memory.map(crate::model::megabytes).unwrap_or_default()),
            (style, state),
            (PLAIN, &why(row)),
            (DIM, &folder),
        ]);
    }
    table
}

fn remarks(status: &Status) -> Vec<(Style, String)> {
    let (rows, mut all) = (&status.agents, Vec::new());
    all.extend(
        (!status.unmanaged.is_empty()).then(|| {
            (DIM, format!("* {} not yet managed.", count(status.unmanaged.len(), "agent")))
        }),
    );
    let daemons: BTreeSet<_> =
        rows.iter().filter_map(|row| Some((row.stale_daemon?, &row.harness))).collect();
    all.extend(daemons.into_iter().map(|(pid, kind)| {
        (PLAIN, format!("The {kind} daemon (pid {pid}) still sends old values for its agents."))
    }));
    for row in rows {
        let leftovers = row.leftovers.iter();
        all.extend(leftovers.map(|it| {
            (
                PLAIN,
                format!(
                    "{} (pid {}), left over from {}, holds a retired value.",
                    it.name, it.pid, row.name
                ),
            )
        }));
    }
    let asleep = rows.iter().filter(|row| row.life == "asleep").count();
    all.extend(
        (asleep > 0).then(|| (PLAIN, format!("{asleep} asleep, and will wake up to date."))),
    );
    let limited = rows.iter().filter(|row| row.limited).count();
    all.extend((limited > 0).then(|| {
        (
            NOTICE,
            format!(
                "{} stopped at a usage limit; loop switch --limited moves them to another key.",
                count(limited, "agent")
            ),
        )
    }));
    all.extend(status.advice.iter().map(|advice| (NOTICE, format!("{advice}."))));
    all.extend(status.is_rolling.then(|| (PLAIN, "A restart is under way.".into())));
    all.extend(
        status
            .unfinished
            .iter()
            .map(|name| (NOTICE, format!("A restart of {name} was interrupted or failed."))),
    );
    all.extend((!status.server_running).then(|| (PLAIN, "No tmux server is running.".into())));
    let lost = status.died_with_server.len();
    all.extend(
        (lost > 0)
            .then(|| (NOTICE, format!("{} died with the tmux server.", count(lost, "agent")))),
    );
    let keeping = rows
        .iter()
        .filter(|row| !row.pids.is_empty() && row.kept.len() > row.withheld.len())
        .count();
    all.extend((keeping > 0).then(|| (PLAIN, format!("{}.", summary::keeping(keeping)))));
    all
}

fn conclusion(status: &Status) -> Option<(Style, String)> {
    let running: Vec<_> = status.agents.iter().filter(|row| !row.pids.is_empty()).collect();
    let those = |test: fn(&Behind) -> bool| running.iter().filter(|row| test(&row.behind)).count();
    let kinds = [
        (those(|it| !it.retired().is_empty()), ["holds a retired value", "hold a retired value"]),
        (those(|it| !it.lacking().is_empty()), ["lacks a name", "lack a name"]),
        (those(Behind::is_outdated), ["is outdated", "are outdated"]),
    ];
    let kinds = kinds.into_iter().filter(|(agents, _)| *agents > 0);
    let kinds = Vec::from_iter(
        kinds.map(|(agents, words)| format!("{agents} {}", words[usize::from(agents > 1)])),
    )
    .join(", ");
    Some(match those(|it| !it.0.is_empty()) {
        _ if status.agents.is_empty() => (PLAIN, "No agent was found.".into()),
        behind @ 1.. => (
            BAD,
            format!(
                "{behind} of {} running {} a restart: {kinds}.",
                running.len(),
                if behind == 1 { "needs" } else { "need" }
            ),
        ),
        _ if running.iter().any(|row| row.source.is_none()) => {
            (PLAIN, "To compare their keys, add --env-file FILE or --from-shell.".into())
        }
        _ if running.is_empty()
            || status.agents.iter().any(|row| row.verdict == Verdict::Unverified) =>
        {
            return None;
        }
        _ => (GOOD, format!("{} running, all on current values.", running.len())),
    })
}

fn next(status: &Status, pick: &Pick, offers: &Offers) -> Option<String> {
    let (rows, words) = (&status.agents, selectors::words(pick));
    let can_be_cured = |row: &&StatusRow| {
        row.behind.0.iter().any(|cause| cause.cure() != Cure::ByHand)
            || status.unfinished.contains(&row.name)
    };
    let due: Vec<_> = rows.iter().filter(can_be_cured).collect();
    Some(if !status.died_with_server.is_empty() {
        // A source flag is offered only for agents that have no source without it.
        let has_own = rows
            .iter()
            .any(|row| row.has_own_source && status.died_with_server.contains(&row.name));
        if has_own {
            "`loop start --all --in-place`".into()
        } else {
            offers.with_source("start --all --in-place")
        }
    } else if offers.has_source() && due.iter().any(|row| row.is_apart) {
        // `refresh` would leave these on their own source.
        offers.with_source(&format!("restart --stale --outdated{words}"))
    } else if !pick.is_narrowed()
        && status.other_servers.iter().any(|server| server.behind.is_some())
    {
        offers.with_source("refresh --all-servers")
    } else if !due.is_empty() {
        offers.with_source(&format!("refresh{words}"))
    } else {
        let row = rows.iter().find(|row| !row.leftovers.is_empty())?;
        offers.with_source(&format!("restart {} --kill-leftovers", quote(&row.name)))
    })
}
