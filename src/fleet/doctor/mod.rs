//! `doctor`: what makes rotations go wrong, each with its cure.

mod server_environment;

use std::{
    collections::BTreeSet,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Output, Stdio},
};

use serde::Serialize;

use super::{
    Fleet,
    sources::{Sources, no_source},
    status::Verdict,
    survey::{Place, Survey},
    tmux::COMMANDS,
};
use crate::{
    control::{Facts, PRIVATE_SESSION_PREFIX, Version},
    failure::Failure,
    process::Process,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Worth knowing; it does not move the exit code.
    Note,
    Problem,
    Fixed,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub finding: String,
    /// For one that was fixed, what was done.
    pub cure: String,
}

struct Doctor<'a> {
    fleet: &'a Fleet,
    fix: bool,
    findings: Vec<Finding>,
}

impl Fleet {
    pub async fn doctor(&self, fix: bool) -> Vec<Finding> {
        let mut doctor = Doctor { fleet: self, fix, findings: Vec::new() };
        let survey = self.survey().await;
        let has_answered = survey.is_ok();
        let survey = survey.unwrap_or_else(|failure| {
            doctor.failure("tmux", failure);
            self.survey_of(None, Vec::new())
        });
        let mut sources = Sources::default();
        sources
            .read(
                survey
                    .sessions
                    .iter()
                    .filter_map(|seen| seen.session.own_source.as_ref())
                    .chain(&self.given_source)
                    .chain(self.default_source()),
            )
            .await;
        doctor.tmux(survey.facts.as_ref()).await;
        doctor.sources(&sources).await;
        if has_answered {
            doctor.sessions(&survey, &sources);
        }
        if let Err(failure) = doctor.server_environment(&survey, &sources).await {
            doctor.failure("server-environment", failure);
        }
        doctor.findings
    }
}

async fn output(program: &str, args: &[&std::ffi::OsStr]) -> Option<Output> {
    let mut command = tokio::process::Command::new(program);
    command.args(args).stdin(Stdio::null()).kill_on_drop(true);
    tokio::time::timeout(crate::control::DEADLINE, command.output()).await.ok()?.ok()
}

impl Doctor<'_> {
    fn add(
        &mut self,
        check: &'static str,
        level: Level,
        finding: impl ToString,
        cure: impl ToString,
    ) {
        self.findings.push(Finding {
            check,
            level,
            finding: finding.to_string(),
            cure: cure.to_string(),
        });
    }

    fn failure(&mut self, check: &'static str, failure: Failure) {
        self.add(check, Level::Problem, failure.cause, failure.cure);
    }

    async fn tmux(&mut self, facts: Option<&Facts>) {
        let client = output("tmux", &["-V".as_ref()]).await;
        let client = client.map(|output| {
            Version::parse(
                String::from_utf8_lossy(&output.stdout).trim().trim_start_matches("tmux "),
            )
        });
        let Some(version) = facts.map(|facts| &facts.version).or(client.as_ref()) else {
            return self.add(
                "tmux",
                Level::Problem,
                "tmux is not on PATH",
                "install tmux 3.2 or later",
            );
        };
        if !version.has_client_flags() {
            self.add(
                "tmux",
                Level::Problem,
                format!(
                    "tmux {version} is older than 3.2, so only start and restart are known to work"
                ),
                "upgrade tmux",
            );
        }
        if version.crashes_on_ungated_connect() {
            self.add("tmux", Level::Note, format!("tmux {version} can crash while a control client connects; loop avoids that, but other clients may not"), "upgrade to tmux 3.7");
        }
        if version.crashes_on_session_death_while_attached() {
            self.add("tmux", Level::Note, format!("with any control client attached, tmux {version} can crash when two windows of a session close at once"), "use `loop watch --no-attach`, or upgrade to tmux 3.8");
        }
        let Some(facts) = facts else { return };
        if let Some(client) = client.as_ref().filter(|client| *client != version) {
            self.add("tmux-client", Level::Problem, format!("the tmux on PATH is {client} and the server is {version}; such a pair can hang or crash"), "put the server's tmux first on PATH, or restart the server and run `loop start --all`");
        }
        if let Err(error) = facts.check(&COMMANDS) {
            self.failure("tmux", error.into());
        }
        if facts.control_clients.iter().any(|session| !session.starts_with(PRIVATE_SESSION_PREFIX))
            && version.crashes_on_respawn_under_lagging_client()
        {
            self.add(
                "tmux",
                Level::Note,
                "another control client is attached, which can crash tmux during a roll",
                "detach it before `loop restart`",
            );
        }
    }

    async fn sources(&mut self, sources: &Sources) {
        if sources.iter().next().is_none() {
            self.failure("source", no_source());
        }
        for warning in sources.warnings() {
            self.add("source", Level::Note, warning, "edit that line");
        }
        for failure in sources.iter().filter_map(|(_, result)| result.as_ref().err()) {
            self.add(
                "source",
                Level::Problem,
                &failure.cause,
                "fix the source, then check it with `loop env`",
            );
        }
        for file in sources.iter().flat_map(|(source, _)| source.files()).collect::<BTreeSet<_>>() {
            self.source_file(file).await;
        }
    }

    async fn source_file(&mut self, file: &Path) {
        let Ok((real, metadata)) =
            file.canonicalize().and_then(|real| real.metadata().map(|metadata| (real, metadata)))
        else {
            return;
        };
        let (mode, shown) = (metadata.permissions().mode(), file.display());
        if mode & 0o077 != 0 && metadata.is_file() {
            let finding =
                format!("other users can read or write {shown} (mode {:o})", mode & 0o777);
            if self.fix
                && std::fs::set_permissions(&real, Permissions::from_mode(mode & 0o700)).is_ok()
            {
                self.add(
                    "source-mode",
                    Level::Fixed,
                    finding,
                    format!("changed its mode to {:o}", mode & 0o700),
                );
            } else {
                self.add(
                    "source-mode",
                    Level::Problem,
                    finding,
                    "run `chmod 600` on it, or `loop doctor --fix`",
                );
            }
        }
        let (folder, name) =
            (real.parent().unwrap_or(&real).as_os_str(), real.file_name().unwrap_or_default());
        let args = [
            "-C".as_ref(),
            folder,
            "--literal-pathspecs".as_ref(),
            "ls-files".as_ref(),
            "--error-unmatch".as_ref(),
            "--".as_ref(),
            name,
        ];
        if output("git", &args).await.is_some_and(|output| output.status.success()) {
            self.add(
                "source-git",
                Level::Problem,
                format!("git tracks {shown}"),
                "run `git rm --cached` on it, ignore it, and rotate what it held",
            );
        }
    }

    fn sessions(&mut self, survey: &Survey, sources: &Sources) {
        if !Process::own().is_some_and(Process::can_be_signalled) {
            self.add(
                "proc",
                Level::Problem,
                "/proc or pidfds are not available",
                "run loop on Linux 5.3 or later, with /proc mounted",
            );
        }
        for warning in &survey.warnings {
            self.add("record", Level::Problem, warning, "the other sessions are not affected");
        }
        let mut daemons = BTreeSet::new();
        for (seen, standing) in
            survey.sessions.iter().zip(self.fleet.environments(survey, sources).sessions)
        {
            let name = seen.name();
            match &seen.place {
                Place::Running(running) if running.env.is_none() => {
                    self.add(
                        "proc",
                        Level::Problem,
                        format!(
                            "the environment of {name} (pid {}) cannot be read",
                            running.main.pid()
                        ),
                        "run it as your own user, without setuid or a rewritten process title",
                    );
                }
                Place::Running(_) if standing.verdict == Verdict::Stale => {
                    daemons.extend(standing.stale_daemon.map(|pid| (pid, standing.harness)))
                }
                Place::Disputed(why) => {
                    self.add("record", Level::Problem, format!("{name} cannot be acted on"), why)
                }
                Place::Absent
                    if seen.session.should_be_running() && seen.session.registration.is_none() =>
                {
                    self.add("record", Level::Problem, format!("{name} has a record and no pane"), format!("resume it with `loop start {name}`, or drop it with `loop stop {name} --forget`"));
                }
                _ => {}
            }
        }
        for (pid, harness) in daemons {
            self.add(
                "daemon",
                Level::Problem,
                format!("the {harness} daemon (pid {pid}) sends old values for its agents"),
                "run `loop restart --stale --refresh-daemons`",
            );
        }
    }
}
