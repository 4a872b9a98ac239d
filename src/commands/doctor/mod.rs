//! `doctor`: what makes rotations go wrong, each with its cure.

mod findings;
mod server_environment;

use std::{
    collections::BTreeSet,
    fs::{
        Permissions, {self},
    },
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tokio::process::Command;

pub use self::findings::Level;
use self::findings::{Finding, Findings};
use crate::{
    control::{DEADLINE, Facts, Version},
    env::Environment,
    failure::Result,
    model::{Filter, FlagUse, Reading, Request, Settings},
    observe::{Fleet, look, look_at_records, no_source, replaced_source},
    process::{Process, run_quietly},
    site::Site,
    tmux::{COMMANDS, has_risky_client},
};

pub async fn doctor(site: &Site, settings: &Settings, fix: bool) -> Result<Vec<Finding>> {
    let (mut found, env) = (Findings::default(), &settings.caller.env);
    // Where the sessions' sources differ, each is held against its own.
    let flag = FlagUse::Over(replaced_source(site, settings, false).unwrap_or_default());
    let request = Request { flag, reading: Reading::Everyone, ..Request::default() };
    let (fleet, has_answered) = match look(site, settings, &request).await {
        Ok(fleet) => (fleet, true),
        Err(failure) => {
            found.failure("tmux", failure);
            (look_at_records(site, settings, &request).await?, false)
        }
    };
    let sources = fleet.sources();
    check_tmux(&mut found, fleet.facts.as_ref(), env).await;
    if sources.iter().next().is_none() {
        found.failure("source", no_source());
    }
    sources.warnings().iter().for_each(|warning| found.note("source", warning, "edit that line"));
    for failure in sources.failures() {
        found.problem("source", &failure.cause, "fix the source, then check it with `loop env`");
    }
    for file in sources.iter().flat_map(|(source, _)| source.files()).collect::<BTreeSet<_>>() {
        check_file(&mut found, file, fix, env).await;
    }
    if has_answered {
        check_sessions(&mut found, &fleet);
    }
    if let Err(failure) = server_environment::check(&mut found, site, &fleet, fix).await {
        found.failure("server-environment", failure);
    }
    Ok(found.0)
}

async fn check_tmux(found: &mut Findings, facts: Option<&Facts>, env: &Environment) {
    let client = run_quietly(Command::new("tmux").arg("-V"), env, DEADLINE).await.ok();
    let client = client.map(|text| {
        Version::parse(String::from_utf8_lossy(&text).trim().trim_start_matches("tmux "))
    });
    let Some(version) = facts.map(|facts| &facts.version).or(client.as_ref()) else {
        return found.problem("tmux", "tmux is not on PATH", "install tmux 3.2 or later");
    };
    if !version.has_client_flags() {
        found.problem(
            "tmux",
            format!(
                "tmux {version} is older than 3.2, so only start and restart are known to work"
            ),
            "upgrade tmux",
        );
    }
    if version.crashes_on_ungated_connect() {
        found.note("tmux", format!("tmux {version} can crash while a control client connects; loop avoids that, but other clients may not"), "upgrade to tmux 3.7");
    }
    if version.crashes_on_session_death_while_attached() {
        found.note("tmux", format!("with any control client attached, tmux {version} can crash when two panes or windows close at once; loop is attached only while it changes something"), "upgrade to tmux 3.8");
    }
    let Some(facts) = facts else { return };
    if let Some(client) = client.as_ref().filter(|client| *client != version) {
        found.problem("tmux-client", format!("the tmux on PATH is {client} and the server is {version}; such a pair can hang or crash"), "put the server's tmux first on PATH, or restart the server and run `loop start --all`");
    }
    if let Err(error) = facts.check(&COMMANDS) {
        found.failure("tmux", error.into());
    }
    if has_risky_client(facts) {
        found.note(
            "tmux",
            "another control client is attached, which can crash tmux during a restart",
            "detach it before a restart",
        );
    }
}

async fn check_file(found: &mut Findings, file: &Path, fix: bool, env: &Environment) {
    let (Ok(real), Ok(metadata)) = (file.canonicalize(), file.metadata()) else { return };
    let (mode, shown) = (metadata.permissions().mode() & 0o777, file.display());
    if mode & 0o077 != 0 && metadata.is_file() {
        let (finding, private) =
            (format!("other users can read or write {shown} (mode {mode:o})"), mode & 0o700);
        if fix && fs::set_permissions(&real, Permissions::from_mode(private)).is_ok() {
            found.add(
                "source-mode",
                Level::Fixed,
                finding,
                format!("changed its mode to {private:o}"),
            );
        } else {
            found.problem("source-mode", finding, "run `chmod 600` on it, or `loop doctor --fix`");
        }
    }
    let mut git = Command::new("git");
    git.args(["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]);
    git.args(real.file_name()).current_dir(real.parent().unwrap_or(&real));
    if run_quietly(&mut git, env, DEADLINE).await.is_ok() {
        found.problem(
            "source-git",
            format!("git tracks {shown}"),
            "run `git rm --cached` on it, ignore it, and rotate what it held",
        );
    }
}

fn check_sessions(found: &mut Findings, fleet: &Fleet) {
    if !Process::own().is_some_and(Process::can_be_signalled) {
        found.problem(
            "proc",
            "/proc or pidfds are not available",
            "run loop on Linux 5.3 or later, with /proc mounted",
        );
    }
    fleet
        .damaged
        .iter()
        .chain(&fleet.unregistered)
        .for_each(|warning| found.problem("record", warning, "the other agents are not affected"));
    let mut daemons = BTreeSet::new();
    for observed in fleet.sessions() {
        let (name, harness) = (observed.name(), &observed.session.record.harness);
        daemons.extend(observed.behind.only(Filter::STALE).daemon().map(|pid| (pid, harness)));
        if let Some(running) = observed.running().filter(|running| running.env.is_none()) {
            let finding =
                format!("the environment of {name} (pid {}) cannot be read", running.main.pid());
            found.problem(
                "proc",
                finding,
                "run it as your own user, without setuid or a rewritten process title",
            );
        } else if let Some(why) = observed.life.dispute() {
            found.problem("record", format!("{name} cannot be acted on"), why);
        } else if observed.is_lost() {
            let cure =
                format!("resume it with `loop start {name}`, or drop it with `loop forget {name}`");
            found.problem("record", format!("{name} was lost with its tmux server"), cure);
        }
    }
    for (pid, harness) in daemons {
        let finding = format!("the {harness} daemon (pid {pid}) sends old values for its agents");
        found.problem("daemon", finding, "run `loop refresh`");
    }
}
