//! One session, and where it was found.

use std::{path::Path, rc::Rc, time::Duration};

use super::{Life, Running, Scene};
use crate::{
    argv::launcher_arguments,
    env::Environment,
    harness::{Agent, Choices, Doubt, Harness},
    model::{Membership, Picked, Session},
    process::{Process, Stat, Terminal},
    the_loop::normalise_ref,
    tmux::Pane,
};

const LONGEST_PROMPT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Located {
    pub session: Session,
    pub life: Life,
    /// It may be dead, or run something else.
    pub pane: Option<Rc<Pane>>,
    pub scene: Rc<Scene>,
    pub membership: Membership,
    pub picked: Picked,
    /// The name under which its record is stored, where that is to change.
    pub former_name: Option<String>,
}

impl Located {
    pub fn new(session: Session, life: Life, pane: Option<Rc<Pane>>, scene: &Rc<Scene>) -> Self {
        let (scene, membership) = (Rc::clone(scene), Membership::Managed);
        Self { session, life, pane, scene, membership, picked: Picked::No, former_name: None }
    }

    pub fn name(&self) -> &str {
        self.session.name()
    }

    /// Whether this is its name, its ref in any spelling, or its pane's id.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name() == name
            || (self.session.registration.is_some()
                && self.name().eq_ignore_ascii_case(&normalise_ref(name)))
            || self.pane().is_some_and(|pane| name.parse() == Ok(pane.id))
    }

    pub fn is_picked(&self) -> bool {
        self.picked >= Picked::AmongOthers
    }

    pub fn is_found(&self) -> bool {
        self.membership == Membership::Found
    }

    /// Whether its record is yet to be stored.
    pub fn is_new(&self) -> bool {
        matches!(self.membership, Membership::Amended | Membership::Joining)
    }

    /// Whether a roll must bring it back. One whose pane has been closed was given up.
    pub fn is_owed(&self) -> bool {
        self.pane.is_some() && self.life.is_owed()
    }

    /// Whether it runs, or is to again.
    pub fn is_live(&self) -> bool {
        self.running().is_some() || self.is_owed()
    }

    pub fn is_asleep(&self) -> bool {
        self.life.placeholder().is_some()
    }

    /// Whether `start --all` would bring it back. the-loop sees to its own.
    pub fn is_lost(&self) -> bool {
        matches!(self.life, Life::Lost(_)) && self.session.registration.is_none()
    }

    pub fn running(&self) -> Option<&Running> {
        self.life.running()
    }

    pub fn pane(&self) -> Option<&Rc<Pane>> {
        self.pane.as_ref()
    }

    /// The folder that it is in now, which may be another project's than the record says.
    pub fn folder(&self) -> &Path {
        self.running().map_or(self.session.record.cwd.as_path(), |running| &running.cwd)
    }

    /// The agent that it runs: its own, or one inside what was taken for a plain command.
    pub fn agent(&self) -> Option<(&Running, &Harness)> {
        let running = self.running()?;
        let inner = running.inner.as_ref().map(|(inner, harness)| (&**inner, &**harness));
        inner.or(Some(running).zip(self.session.harness.as_deref()))
    }

    /// The environment of its process.
    pub fn held(&self) -> Option<&Environment> {
        self.running()?.env.as_ref()
    }

    /// The same, as its harness sees it.
    pub fn as_agent(&self) -> Option<(Agent<'_>, &Harness)> {
        let (running, harness) = self.agent()?;
        Some((running.agent(&self.scene.table, &self.pane()?.title), harness))
    }

    /// The conversation that it is on now. `None` unless it is a running agent.
    pub fn conversation(&self) -> Option<Result<String, Doubt>> {
        let ((running, _), (agent, harness)) = (self.agent()?, self.as_agent()?);
        Some(running.conversation(&self.session, harness, &agent, &self.scene.conversations))
    }

    /// The same, or else the one that it was last on.
    pub fn last_conversation(&self) -> Option<String> {
        self.conversation().map_or_else(|| self.session.record.conversation.clone(), Result::ok)
    }

    /// What its screen shows of its mode and the like. `None` unless that has been read.
    pub fn choices_shown(&self) -> Option<Choices> {
        Some(self.agent()?.1.choices_shown(self.pane()?.screen.get()?))
    }

    /// The bytes that it and its descendants take up.
    pub fn memory(&self) -> Option<u64> {
        let family = self.scene.table.family(self.life.occupant()?.job.root.pid());
        Some(family.iter().filter_map(|stat| stat.process.memory()).sum())
    }

    /// The tmux session that it is in, or would be given.
    pub fn tmux_target(&self) -> String {
        let own = self.session.tmux_target();
        let elsewhere = self.pane().filter(|pane| !pane.sessions.contains(&own));
        elsewhere.map_or(own, |pane| pane.session().to_owned())
    }

    /// Whether a launcher is at work in the pane of an interrupted session, or is about to be.
    pub fn is_launching(&self) -> bool {
        let (Life::Restarting(None, _), Some(pane)) = (&self.life, &self.pane) else {
            return false;
        };
        let is_launcher = |stat: &&Stat| {
            // The command line reads as empty in the middle of an exec.
            let argv = stat.process.argv();
            let is_unborn = stat.pid() == stat.group && !stat.has_execed;
            let has_become_agent =
                self.session.harness.iter().any(|harness| harness.recognise(&argv).is_some());
            is_unborn || has_become_agent || argv.is_empty() || launcher_arguments(&argv).is_some()
        };
        pane.pid.is_some_and(|pid| self.scene.table.family(pid).iter().any(is_launcher))
            || self.life.shell().is_some_and(|shell| self.has_line_to_run(pane, shell))
    }

    /// Whether a line waits behind a slow prompt, or has been taken up since the table was read.
    fn has_line_to_run(&self, pane: &Pane, shell: Process) -> bool {
        let is_unread = Terminal::open(&pane.terminal).and_then(|terminal| terminal.has_input());
        let has_moved_on = |(then, now): (&Stat, Stat)| {
            // `/proc` is listed before its rows are read, so a row can name a job that is not listed.
            let is_job_unlisted = self.scene.table.get(now.foreground).is_none();
            // A prompt may run programs of its own.
            let job = self.scene.table.get(now.foreground).filter(|_| !now.is_foreground());
            let is_prompting = job.is_some_and(|job| job.process.age() < LONGEST_PROMPT);
            now.is_running() || now.foreground != then.foreground || is_job_unlisted || is_prompting
        };
        is_unread.unwrap_or(false)
            || self.scene.table.get(shell.pid).zip(shell.stat()).is_some_and(has_moved_on)
    }
}
