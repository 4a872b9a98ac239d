use std::path::Path;

use serde_json::json;

use super::context::App;
use super::{
    console::{BAD, Console, DIM, GOOD, NOTICE, PLAIN, count},
    context,
    global::Global,
    table::Table,
};
use crate::{
    commands::status::{Status, StatusRow, Verdict, status},
    failure::Result,
};

#[derive(clap::Args)]
pub struct Args {
    /// Exit 1 on drift, an unusable source, or a server that should be running and is not
    #[arg(long)]
    check: bool,
}

pub async fn run(args: &Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let status = status(&app.site, &app.settings).await?;
    let sessions = &status.session_environment.sessions;
    status.warnings.iter().for_each(|warning| console.warning(warning.clone()));
    if !console.is_json() && !sessions.is_empty() {
        table(sessions, &app.settings.caller.home).print(console);
    }
    context::announce_rule(app, console);
    advise(&status, global, console);
    Ok(console.finish(|| json!(status), (args.check && !status.is_healthy).into()))
}

fn table(sessions: &[StatusRow], home: &Path) -> Table {
    let mut table = Table::new(&["SESSION", "PANE", "HARNESS", "STATE", "DETAIL", "FOLDER"]);
    for session in sessions {
        let style = match session.verdict {
            Verdict::Fresh => GOOD,
            Verdict::Stale => BAD,
            Verdict::Unverified => NOTICE,
            Verdict::NotRunning => DIM,
        };
        let state = (style, session.verdict.into());
        let pane = session.pane.map(|pane| pane.to_string()).unwrap_or_default();
        let detail = format!("{} {}", session.stale.join(","), session.detail);
        let folder = session
            .cwd
            .strip_prefix(home)
            .map_or_else(|_| session.cwd.clone(), |rest| Path::new("~").join(rest));
        table.add([
            (PLAIN, &*session.name),
            (DIM, &pane),
            (PLAIN, &session.harness),
            state,
            (PLAIN, detail.trim()),
            (DIM, &folder.to_string_lossy()),
        ]);
    }
    table
}

fn advise(status: &Status, global: &Global, console: &Console) {
    let (environments, plain) = (&status.session_environment, global.invocation(false));
    let mut daemons: Vec<_> = environments
        .sessions
        .iter()
        .filter_map(|session| Some((session.stale_daemon?, &session.harness)))
        .collect();
    daemons.sort();
    daemons.dedup();
    for (pid, harness) in &daemons {
        console.say(&format!(
            "The {harness} daemon (pid {pid}) still sends old values for its agents."
        ));
    }
    for session in &environments.sessions {
        for leftover in &session.leftovers {
            console.say(&format!(
                "{} (pid {}), left over from {}, holds a retired value.",
                leftover.name, leftover.pid, session.name
            ));
        }
    }
    if environments.sessions.iter().any(|session| !session.leftovers.is_empty()) {
        console.say(&format!("End leftovers with `{plain} restart SESSION --kill-leftovers`."));
    }
    if status.is_rolling {
        console.say("A roll is under way.");
    }
    for name in &status.unfinished {
        let command = format!("{plain} restart {}", shlex::try_quote(name).unwrap_or_default());
        console.say_in(
            NOTICE,
            &format!("A roll of {name} was interrupted or failed; finish it with `{command}`."),
        );
    }
    if !status.server_running {
        console.say("No tmux server is running.");
    }
    if !status.died_with_server.is_empty() {
        console.say_in(
            NOTICE,
            &format!(
                "{} died with the tmux server; run `{plain} start --all`.",
                count(status.died_with_server.len(), "session")
            ),
        );
    }
    if !status.unmanaged.is_empty() {
        let list: Vec<_> = status
            .unmanaged
            .iter()
            .take(4)
            .map(|agent| format!("{} in {}", agent.harness, agent.pane))
            .collect();
        let more = if status.unmanaged.len() > list.len() { ", ..." } else { "" };
        console.say(&format!(
            "{} not yet managed: {}{more}",
            count(status.unmanaged.len(), "agent"),
            list.join(", ")
        ));
        let source = if environments.configured { "" } else { " --env-file FILE" };
        console
            .say(&format!("Take them on with `{} adopt --all{source}`.", global.invocation(true)));
    } else if environments.sessions.is_empty() {
        console.say(&format!("No session is managed yet; run `{plain} adopt` or `{plain} start`."));
    }
    if environments.stale > 0 {
        let flag = if daemons.is_empty() { "" } else { " --refresh-daemons" };
        let command = format!("{} restart --stale{flag}", global.invocation(true));
        console.say_in(
            BAD,
            &format!(
                "{} of {} running with a stale environment; run `{command}`",
                environments.stale, environments.running
            ),
        );
    } else if environments.running > 0 && environments.unverified == 0 {
        console.say_in(GOOD, &format!("{} running, all on current values.", environments.running));
    }
}
