use std::{collections::BTreeSet, path::Path};

use serde_json::json;

use super::{
    console::{BAD, Console, DIM, GOOD, NOTICE, PLAIN, count},
    context::{
        App, {self},
    },
    global::Global,
    offer::{quote, with_source},
    table::Columns,
};
use crate::{
    commands::status::{Status, StatusRow, Verdict, status},
    failure::Result,
    model::{Filter, Pick},
};

#[derive(clap::Args)]
pub struct Args {
    /// Exit 1 if a managed agent has old keys, the keys cannot be read, or the tmux server has died
    #[arg(long)]
    check: bool,
    /// With --check, exit 1 too if an agent's program, login or settings have changed
    #[arg(long)]
    outdated: bool,
    /// Let unmanaged agents count too; nothing is recorded
    #[arg(long)]
    adopt: bool,
    /// Show the memory that each agent takes
    #[arg(long)]
    memory: bool,
}

pub async fn run(args: &Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let status = status(&app.site, &app.settings, Pick::default(), args.adopt, args.memory).await?;
    let rows: Vec<_> = status.agents.iter().collect();
    status.warnings.iter().for_each(|warning| console.warning(warning.clone()));
    if !console.is_json() && !rows.is_empty() {
        table(&rows, &app.settings.caller.home).print(console);
    }
    context::announce_rule(app, status.rule, console);
    tell_of_trouble(&status, &rows, global, console);
    conclude(&status, &rows, args.adopt, global, console);
    let is_outdated = args.outdated
        && status.session_environment.sessions.iter().any(|row| row.behind.is_outdated());
    Ok(console.finish(|| json!(status), (args.check && (is_outdated || !status.is_healthy)).into()))
}

fn table(rows: &[&StatusRow], home: &Path) -> Columns {
    let mut table =
        Columns::new(&["SESSION", "PANE", "AGENT", "DOING", "STATE", "DETAIL", "FOLDER"]);
    for row in rows {
        let is_outdated = row.behind.is_outdated() && row.verdict != Verdict::Stale;
        let style = match row.verdict {
            _ if is_outdated => NOTICE,
            Verdict::Fresh => GOOD,
            Verdict::Stale => BAD,
            Verdict::Unverified => NOTICE,
            Verdict::NotRunning => DIM,
        };
        let name = format!("{}{}", row.name, if row.managed { "" } else { "*" });
        let pane = row.pane.map(|pane| pane.to_string()).unwrap_or_default();
        let activity = if row.pids.is_empty() { "" } else { row.activity.into() };
        let kept: Vec<_> =
            row.kept.iter().filter(|name| !row.stale.contains(name)).map(String::as_str).collect();
        let kept = if kept.is_empty() { String::new() } else { format!("kept {}", kept.join(",")) };
        let parts = [row.stale.join(","), row.detail.clone(), kept];
        let detail =
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
        let folder = Path::new(&row.cwd)
            .strip_prefix(home)
            .map_or(row.cwd.clone(), |rest| format!("~/{}", rest.display()));
        table.add([
            (PLAIN, &*name),
            (DIM, &pane),
            (PLAIN, &row.harness),
            (PLAIN, activity),
            (style, if is_outdated { "outdated" } else { row.verdict.into() }),
            (PLAIN, detail.trim()),
            (DIM, &folder),
        ]);
    }
    table
}

fn tell_of_trouble(status: &Status, rows: &[&StatusRow], global: &Global, console: &Console) {
    let daemons: BTreeSet<_> =
        rows.iter().filter_map(|row| Some((row.stale_daemon?, &row.harness))).collect();
    for (pid, harness) in daemons {
        console.say(&format!(
            "The {harness} daemon (pid {pid}) still sends old values for its agents."
        ));
    }
    for row in rows {
        for leftover in &row.leftovers {
            let command =
                with_source(global, &format!("restart {} --kill-leftovers", quote(&row.name)));
            let (name, pid) = (&leftover.name, leftover.pid);
            console.say(&format!("{name} (pid {pid}), left over from {}, holds a retired value; end it with {command}.", row.name));
        }
    }
    status.advice.iter().for_each(|advice| console.say_in(NOTICE, &format!("{advice}.")));
    if status.is_rolling {
        console.say("A roll is under way.");
    }
    // A source flag is offered only for sessions that have no source without it.
    let offer = |names: &[String], arguments: String| {
        let has_own = rows.iter().any(|row| row.has_own_source && names.contains(&row.name));
        if has_own { format!("`loop {arguments}`") } else { with_source(global, &arguments) }
    };
    for name in &status.unfinished {
        let command = offer(std::slice::from_ref(name), format!("restart {}", quote(name)));
        console.say_in(
            NOTICE,
            &format!("A roll of {name} was interrupted or failed; finish it with {command}."),
        );
    }
    if !status.server_running {
        console.say("No tmux server is running.");
    }
    if let dead @ [_, ..] = &status.died_with_server[..] {
        let command = offer(dead, "start --all --in-place".into());
        console.say_in(
            NOTICE,
            &format!("{} died with the tmux server; run {command}.", count(dead.len(), "session")),
        );
    }
}

fn conclude(status: &Status, rows: &[&StatusRow], adopt: bool, global: &Global, console: &Console) {
    let running: Vec<_> = rows.iter().filter(|row| !row.pids.is_empty()).collect();
    let stale: Vec<_> = running.iter().filter(|row| row.verdict == Verdict::Stale).collect();
    if !status.unmanaged.is_empty() {
        console
            .say_in(DIM, &format!("* {} not yet managed.", count(status.unmanaged.len(), "agent")));
    }
    let keeping = running.iter().filter(|row| !row.kept.is_empty()).count();
    if keeping > 0 {
        console.say(&format!("{}.", super::summary::keeping(keeping)));
    }
    let outdated: Vec<_> = running.iter().filter(|row| row.behind.is_outdated()).collect();
    if !outdated.is_empty() {
        let adopt = if outdated.iter().any(|row| !row.managed) { " --adopt" } else { "" };
        let daemons =
            if outdated.iter().any(|row| row.behind.only(Filter::OUTDATED).daemon().is_some()) {
                " --refresh-daemons"
            } else {
                ""
            };
        let command = with_source(global, &format!("restart --outdated{adopt}{daemons}"));
        console.say_in(
            NOTICE,
            &format!(
                "{} of {} running on an old program, login or settings; run {command}",
                outdated.len(),
                running.len()
            ),
        );
    }
    if rows.is_empty() {
        console.say("No agent was found, and no session is managed yet.");
    } else if !stale.is_empty() {
        let mut arguments = "restart --stale".to_owned();
        arguments += if adopt || stale.iter().any(|row| !row.managed) { " --adopt" } else { "" };
        arguments += if stale.iter().any(|row| row.stale_daemon.is_some()) {
            " --refresh-daemons"
        } else {
            ""
        };
        let (stale, running, command) =
            (stale.len(), running.len(), with_source(global, &arguments));
        console.say_in(
            BAD,
            &format!("{stale} of {running} running with a stale environment; run {command}"),
        );
    } else if running.iter().any(|row| row.source.is_none()) {
        console.say("To compare their keys with a file of NAME=value lines, add --env-file FILE.");
    } else if !running.is_empty()
        && outdated.is_empty()
        && rows.iter().all(|row| row.verdict != Verdict::Unverified)
    {
        console.say_in(GOOD, &format!("{} running, all on current values.", running.len()));
    }
}
