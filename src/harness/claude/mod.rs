//! Claude Code, as of 2.1.358.

mod pid_file;
mod schedule;
mod settings;
mod transcript;

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use self::{
    pid_file::pid_file,
    settings::{ClaudeSettings, config_folder},
    transcript::{chosen_model, last_mode, transcript},
};
use super::{
    Agent, Doubt, Known, Override, ReadOnce, Sign, Tie, is_conversation_id,
    screen::{
        Screen, Shown, {self},
    },
    stamp,
};
use crate::{
    argv::Arguments,
    env::{Environment, Secret},
    harness::{Lifetime, Spec, files::read_json, hooks::Hooks, terms::PidFile},
};

const MODE: &str = "--permission-mode";
const BYPASS: &str = "--dangerously-skip-permissions";
const NO_HISTORY: &str = "CLAUDE_CODE_SKIP_PROMPT_HISTORY";

#[derive(Default)]
pub struct Claude {
    settings: ClaudeSettings,
}

impl Hooks for Claude {
    fn pid_file(&self, _: &Spec, agent: &Agent) -> Option<PidFile> {
        let (path, file) = pid_file(agent)?;
        let text =
            |key: &str| file[key].as_str().filter(|it| is_conversation_id(it)).map(String::from);
        let is_proof =
            !file["procStart"].is_null() && text("kind").is_none_or(|it| it == "interactive");
        Some(PidFile { path, conversation: text("sessionId"), version: text("version"), is_proof })
    }

    fn conversation(
        &self,
        spec: &Spec,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        // After `/clear`, only the pid file names the new conversation.
        let filed = self.pid_file(spec, agent).and_then(|file| file.conversation);
        match (filed, known.id()) {
            (Some(id), _) => Ok(id),
            (None, Some(id)) if spec.may_have_moved_on(agent, id, recorded) => Err(Doubt::Unsure),
            (None, id) => id.map(String::from).ok_or(Doubt::NoConversation),
        }
    }

    fn trail(&self, _: &Spec, next: &Agent, run: &Lifetime) -> Option<Result<String, Doubt>> {
        transcript::last_written_by(run, next.cwd, next.env).map(Ok)
    }

    fn has_schedule(&self, id: &str, agent: &Agent) -> bool {
        transcript(id, agent.cwd, agent.env).is_some_and(|file| schedule::has_job(&file))
    }

    fn losses(&self, id: &str, agent: &Agent) -> Vec<String> {
        let folder =
            transcript(id, agent.cwd, agent.env).and_then(|file| transcript::shell_folder(&file));
        let moved = folder.filter(|folder| folder != agent.cwd && folder.is_dir());
        Vec::from_iter(
            moved.map(|folder| format!("its commands no longer run in {}", folder.display())),
        )
    }

    fn transcript(&self, _: &Spec, id: &str, agent: &Agent) -> Option<PathBuf> {
        transcript(id, agent.cwd, agent.env)
    }

    fn check_resumable(
        &self,
        _: &Spec,
        id: &str,
        &Agent { cwd, env, .. }: &Agent,
        agent: Option<&Agent>,
    ) -> Result<(), Doubt> {
        let is_off = |env: &Environment| {
            env.get(NO_HISTORY)
                .is_some_and(|value| !["", "0", "false"].iter().any(|no| value.expose() == *no))
        };
        if is_off(env) || agent.is_some_and(|agent| is_off(agent.env)) {
            return Err(Doubt::NotSaved(NO_HISTORY));
        }
        let projects = |env| config_folder(env, cwd).join("projects");
        let nothing_to_check = || {
            !projects(env).exists()
                && agent
                    .is_none_or(|agent| !projects(agent.env).exists() && pid_file(agent).is_none())
        };
        if transcript(id, cwd, env).is_some() || nothing_to_check() {
            Ok(())
        } else {
            Err(Doubt::NoTranscript(id.to_owned()))
        }
    }

    fn carry_over(
        &self,
        _: &Spec,
        kept: &mut Arguments,
        id: Option<&str>,
        &Agent { cwd, env, .. }: &Agent,
    ) {
        let file = id.and_then(|id| transcript(id, cwd, env));
        let named = kept.value(&["--model"]).or(env.get("ANTHROPIC_MODEL").map(Secret::expose));
        if let Some(model) =
            file.as_ref().and_then(|it| chosen_model(it, named.and_then(OsStr::to_str)))
        {
            kept.carry_over("--model", Some(&model));
        }
        // Left to itself, a resume lets `permissions.defaultMode` beat the mode last chosen.
        let is_overruled = || {
            kept.find(&[MODE, BYPASS, "--settings"]).is_some()
                || self.settings.has_default_mode(env, cwd)
        };
        let shown = kept.carried_over(MODE).map(String::from);
        let Some(mode) = shown.or_else(|| last_mode(&file?, is_overruled())) else { return };
        if mode != "bypassPermissions" && kept.find(&[BYPASS]).is_some() {
            // That flag beats the mode. This one only leaves bypassing on offer.
            *kept = kept.without(|flag| flag.name == BYPASS);
            kept.carry_over("--allow-dangerously-skip-permissions", None);
        }
        kept.carry_over(MODE, Some(&mode));
    }

    fn sign(&self, agent: &Agent, conversation: &dyn Fn() -> Option<String>) -> Sign {
        let has_alarm = || {
            let file = conversation().and_then(|id| transcript(&id, agent.cwd, agent.env));
            file.zip(agent.processes.first())
                .is_some_and(|(file, process)| schedule::would_lose(&file, *process))
        };
        let has_folder = |name| stamp(&config_folder(agent.env, agent.cwd).join(name)).is_some();
        match pid_file(agent)
            .as_ref()
            .map(|(_, file)| (file["status"].as_str(), file["waitingFor"].as_str()))
        {
            Some((Some("busy"), _)) => Sign::Busy,
            Some((Some("waiting"), Some("dialog open"))) => Sign::Dialog,
            Some((Some("waiting"), _)) => Sign::Asking,
            Some((Some("shell"), _)) => Sign::Background,
            Some(_) if has_alarm() => Sign::Background,
            Some(_) => Sign::Idle,
            None if has_folder("sessions") => Sign::NotReady,
            None if has_folder("projects") => Sign::Unknown,
            None => Sign::Unseen,
        }
    }

    fn read_screen(&self, _: &Spec, screen: &Screen) -> Shown {
        screen::claude(screen)
    }

    fn tie(&self, agent: &Agent, is_open: &dyn Fn(&str) -> bool) -> Option<Tie> {
        // A teammate stays in the team's file after its pane has gone.
        let is_there = |member: &&Value| {
            member["tmuxPaneId"].as_str().is_none_or(|pane| !pane.starts_with('%') || is_open(pane))
        };
        let leads = |team: fs::DirEntry| {
            read_json(&team.path().join("config.json")).is_some_and(|team| {
                agent.processes.iter().any(|process| team["leadProcess"]["pid"] == process.pid)
                    && team["members"].as_array().is_some_and(|members| {
                        members.iter().skip(1).any(|member| is_there(&member))
                    })
            })
        };
        let teams = fs::read_dir(config_folder(agent.env, agent.cwd).join("teams"));
        if agent.arguments.find(&["--agent-id"]).is_some()
            || teams.into_iter().flatten().flatten().any(leads)
        {
            return Some(Tie::Team);
        }
        (!pid_file(agent)?.1["parkedJobId"].is_null()).then_some(Tie::ParkedJob)
    }

    /// It enters its worktree again by itself, after it has found the files that its flags name.
    fn start_folder(&self, agent: &Agent) -> Option<PathBuf> {
        let first = PathBuf::from(agent.env.get("PWD")?.expose());
        let is_moved = pid_file(agent).is_some_and(|(_, file)| {
            file["cwd"].as_str().is_some_and(|known| !Path::new(known).exists())
        });
        (agent.cwd.parent()?.ends_with(".claude/worktrees")
            && !is_moved
            && first.is_absolute()
            && first.is_dir())
        .then_some(first)
    }

    fn overrides(&self, _: &Spec, agent: &Agent) -> Vec<Override> {
        self.settings.overrides(agent)
    }

    fn refused_key(&self, agent: &Agent) -> Option<(&'static str, PathBuf)> {
        self.settings.refused_key(agent.env, agent.cwd)
    }

    fn around_prompt(&self, _: &Spec, screen: &Screen) -> Option<String> {
        screen::claude_footer(screen)
    }

    fn key_question(&self, screen: &Screen) -> Option<bool> {
        screen::claude_key_question(screen)
    }

    fn read_once(&self, agent: &Agent) -> Option<ReadOnce> {
        Some(self.settings.read_once(agent))
    }
}
