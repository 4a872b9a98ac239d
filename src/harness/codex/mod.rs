//! Codex, as of 0.177.3.
//!
//! Requests are made by a daemon that every agent of one Codex home shares.

mod conversation;
mod places;
mod rollouts;

use std::{collections::HashSet, path::PathBuf};

use self::{
    conversation::{Indexes, Search, is_spinner},
    places::{home, workspace},
    rollouts::Rollouts,
};
use super::{
    Agent, Daemon, Doubt, Known, ReadOnce, Sign,
    screen::{
        Screen, Shown, {self},
    },
};
use crate::{
    argv::{Arguments, Flag},
    harness::{Spec, files::read_json, hooks::Hooks},
    process::Process,
};

#[derive(Default)]
pub struct Codex {
    rollouts: Rollouts,
    indexes: Indexes,
}

impl Hooks for Codex {
    fn conversation(
        &self,
        codex: &Spec,
        agent: &Agent,
        known: Known,
        recorded: &HashSet<String>,
    ) -> Result<String, Doubt> {
        Search { codex, rollouts: &self.rollouts, indexes: &self.indexes }
            .find(agent, known, recorded)
    }

    fn transcript(&self, _: &Spec, id: &str, agent: &Agent) -> Option<PathBuf> {
        let rollouts = self.rollouts.under(&home(agent.env, agent.cwd));
        Some(rollouts.iter().find(|rollout| rollout.is_named(id))?.path.clone())
    }

    fn check_resumable(
        &self,
        spec: &Spec,
        id: &str,
        next: &Agent,
        _: Option<&Agent>,
    ) -> Result<(), Doubt> {
        self.transcript(spec, id, next).map(drop).ok_or_else(|| Doubt::NoTranscript(id.to_owned()))
    }

    fn carry_over(
        &self,
        spec: &Spec,
        kept: &mut Arguments,
        id: Option<&str>,
        &Agent { cwd, env, .. }: &Agent,
    ) {
        let rollouts = self.rollouts.under(&home(env, cwd));
        let Some(own) = rollouts.iter().find(|rollout| id.is_some_and(|id| rollout.is_named(id)))
        else {
            return;
        };
        // Without this flag, a dialog would ask which folder is meant.
        let moved = own
            .meta()
            .map(|meta| &meta.cwd)
            .filter(|folder| **folder != workspace(cwd, kept) && folder.is_dir());
        if let Some(folder) = moved.and_then(|folder| folder.to_str()) {
            *kept = kept.without(|flag| flag.name == "--cd");
            kept.carry_over("-C", Some(folder));
        }
        let overrules = |flag: &Flag| {
            let is_setting = |key: &&str| {
                flag.value.iter().any(|value| value.as_encoded_bytes().starts_with(key.as_bytes()))
            };
            ["sandbox_mode", "approval_policy"].iter().any(is_setting)
        };
        let (model_flag, is_overruled) = (
            kept.find(&["-m", "--model"]).map(|it| it.name.clone()),
            kept.flags.iter().any(overrules),
        );
        let is_needed =
            model_flag.is_some() || is_overruled || kept.find(&spec.flags.rights).is_some();
        let Some(settings) = is_needed.then(|| own.settings()).flatten() else { return };
        if let Some((flag, model)) =
            model_flag.zip(settings["model"].as_str().filter(|it| !it.starts_with('-')))
        {
            kept.carry_over(&flag, Some(model));
        }
        // A resume restores these by itself, but not over a flag.
        let profile = &settings["permission_profile"];
        if !profile.is_null() {
            *kept = kept.without(|flag| spec.flags.rights.contains(&flag.name));
        }
        if is_overruled && !profile.is_null() {
            let limited = if profile.to_string().contains(r#""write""#) {
                "workspace-write"
            } else {
                "read-only"
            };
            kept.carry_over(
                "-s",
                Some(if profile["type"] == "disabled" { "danger-full-access" } else { limited }),
            );
            kept.carry_over(
                "-a",
                Some(settings["approval_policy"].as_str().unwrap_or("on-request")),
            );
        }
    }

    fn sign(&self, agent: &Agent, conversation: &dyn Fn() -> Option<String>) -> Sign {
        // A turn that KILL cut short stays open in the file for ever, so only fresh writes count.
        let is_mid_turn = |(id, process): (&str, &Process)| {
            let rollouts = self.rollouts.under(&home(agent.env, agent.cwd));
            let own = rollouts.iter().find(|rollout| rollout.is_named(id));
            own.is_some_and(|rollout| {
                rollout.modified >= process.started_at() && rollout.is_mid_turn()
            })
        };
        if agent.title.split(" | ").next().is_some_and(|first| first.ends_with("Action Required")) {
            return Sign::Asking;
        }
        let busy = agent.title.starts_with(is_spinner)
            || conversation().as_deref().zip(agent.processes.first()).is_some_and(is_mid_turn);
        if busy { Sign::Busy } else { Sign::Idle }
    }

    fn read_screen(&self, _: &Spec, screen: &Screen) -> Shown {
        screen::codex(screen)
    }

    fn daemon(&self, agent: &Agent) -> Option<Daemon> {
        let folder = home(agent.env, agent.cwd).join("app-server-daemon");
        let read = |name| {
            let file = read_json(&folder.join(name))?;
            let ticks = &file["processIdentity"]["startTicks"];
            let start = ticks.as_u64().or_else(|| ticks.as_str()?.parse().ok())?;
            Some(Process::new(file["pid"].as_i64()?.try_into().ok()?, start))
                .filter(|process| process.is_alive())
        };
        Some(Daemon {
            process: read("daemon.pid")?,
            companions: read("daemon-updater.pid").into_iter().collect(),
        })
    }

    fn read_once(&self, agent: &Agent) -> Option<ReadOnce> {
        let home = home(agent.env, agent.cwd);
        // A refresh rewrites every token, and leaves the account.
        let auth = read_json(&home.join("auth.json"));
        let parts =
            auth.as_ref().map(|auth| vec![&auth["OPENAI_API_KEY"], &auth["tokens"]["account_id"]]);
        let is_dated = auth.as_ref().is_some_and(|auth| auth["tokens"].is_null());
        Some(ReadOnce {
            is_login: true,
            is_dated,
            ..ReadOnce::settings(home.join("auth.json"), parts)
        })
    }
}
