//! tmux's own copies of declared names, which every new pane inherits.

use std::collections::{BTreeMap, HashSet};

use super::findings::{Findings, Level};
use crate::{
    control::{Command, PaneId},
    env::Secret,
    failure::Result,
    observe::{Fleet, Observed, Sources},
    site::Site,
};

/// A source may declare these for its agents while the operator's panes rightly have others.
const OPERATORS_OWN: [&str; 10] =
    ["PATH", "HOME", "SHELL", "USER", "LOGNAME", "LANG", "TERM", "PWD", "EDITOR", "DISPLAY"];
const END: &str = "end of one environment";

/// A tmux session with one of its panes, or `None` for the global environment.
type TmuxScope<'a> = Option<(&'a str, PaneId)>;

fn within(scope: TmuxScope, command: Command) -> Command {
    match scope {
        Some((_, pane)) => command.target(pane),
        None => command.word("-g"),
    }
}

/// The names of a listing whose value is none that a source declares, or one that was deleted.
fn retired<'a>(
    listing: &'a str,
    sources: &'a Sources,
    deleted: &'a [(String, &Secret)],
) -> impl Iterator<Item = &'a str> {
    // Some versions of tmux put a backslash before `$`.
    let plain = format!("\n{}", listing.replace('\\', ""));
    let names = listing.lines().filter_map(|line| Some(line.split_once('=')?.0));
    names.filter(move |name| {
        let declared: Vec<_> = sources
            .iter()
            .filter_map(|(_, result)| result.as_ref().ok()?.values.get(name))
            .collect();
        let is_shown = |value: &Secret| {
            let value = value.expose().to_string_lossy().replace('\\', "");
            plain.contains(&format!("\n{name}={value}\n"))
        };
        let is_retired = match &declared[..] {
            [] => deleted.iter().any(|(own, value)| own == name && is_shown(value)),
            values => !values.iter().any(|value| value.is_unresolved() || is_shown(value)),
        };
        is_retired && !OPERATORS_OWN.contains(name)
    })
}

pub(super) async fn check<'a>(
    findings: &mut Findings,
    site: &Site,
    fleet: &'a Fleet,
    fix: bool,
) -> Result<()> {
    let sources = fleet.sources();
    if fleet.facts.is_none() {
        return Ok(());
    }
    // What looks retired may be the current value of a source that cannot be read.
    if sources.failures().next().is_some() {
        findings.note(
            "server-environment",
            "tmux's own environments were not checked",
            "run this again once every source can be read",
        );
        return Ok(());
    }
    let still_held = |observed: &'a Observed| {
        let retired = observed.expected.retired(observed.held()?).into_iter();
        Some(retired.filter(|(name, _)| observed.expected.absent.contains(name)))
    };
    let mut deleted: Vec<_> = fleet.sessions().filter_map(still_held).flatten().collect();
    deleted.dedup();
    let sessions: BTreeMap<_, _> =
        fleet.scene.panes.iter().map(|pane| (pane.session(), pane.id)).collect();
    let scopes: Vec<TmuxScope> = [None].into_iter().chain(sessions.into_iter().map(Some)).collect();
    let mut found = Vec::new();
    // A plain call has room for only so many commands, and no recording sees its output.
    for chunk in scopes.chunks(100) {
        let end = || Command::new("display-message").word("-p").word(END);
        let shows =
            chunk.iter().map(|scope| within(*scope, Command::new("show-environment")).then(end()));
        let Some(command) = shows.reduce(Command::then) else { continue };
        let output =
            site.tmux.server.call(&command).await?.map(|output| output.stdout).unwrap_or_default();
        for (scope, listing) in chunk.iter().zip(String::from_utf8_lossy(&output).split(END)) {
            found.extend(
                retired(listing, sources, &deleted)
                    .map(|name| (*scope, name.to_owned(), first_line(listing, name))),
            );
        }
    }
    // Another value in a tmux session that is not ours may be its owner's only copy.
    let ours: HashSet<_> =
        fleet.sessions().filter_map(|observed| Some(observed.pane()?.session())).collect();
    let global: HashSet<_> =
        found.iter().filter(|(scope, ..)| scope.is_none()).map(|(.., line)| line).collect();
    let is_removable = |(scope, _, line): &&(TmuxScope, String, String)| {
        global.contains(line) || scope.is_some_and(|(session, _)| ours.contains(session))
    };
    let unset = |(scope, name, _): &(TmuxScope, String, String)| {
        within(*scope, Command::new("set-environment").word("-u")).arg(name)
    };
    let removals: Vec<_> = found.iter().filter(is_removable).map(unset).collect();
    if fix {
        site.tmux.call_each(removals).await?;
    }
    for entry @ (scope, name, _) in &found {
        let place = scope.map_or("tmux's global environment".into(), |(session, _)| {
            format!("the environment of tmux session {session}")
        });
        let (level, cure) = match (is_removable(&entry), fix) {
            (true, true) => (Level::Fixed, "removed it there".into()),
            (true, false) => (Level::Problem, "remove it with `loop doctor --fix`".into()),
            (false, _) => (
                Level::Problem,
                format!(
                    "unless that is meant, run `tmux set-environment -u {name}` in that session"
                ),
            ),
        };
        findings.add(
            "server-environment",
            level,
            format!("{place} holds a retired value of {name}, which new panes inherit"),
            cure,
        );
    }
    Ok(())
}

fn first_line(listing: &str, name: &str) -> String {
    listing
        .lines()
        .find(|line| line.split_once('=').is_some_and(|(own, _)| own == name))
        .unwrap_or_default()
        .to_owned()
}
