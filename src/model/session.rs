//! A managed session: a record of ours, an entry in the-loop's registry, or both.

use std::rc::Rc;

use crate::{
    env::Source,
    harness::{CommandLine, Harness},
    store::{
        record::{Intent, Record},
        the_loop::{Deployment, Passthrough, Registration},
    },
};

#[derive(Clone)]
pub struct Session {
    /// For a registered session this may not have been saved yet.
    pub record: Record,
    pub registration: Option<Registration>,
    /// The deployment that supplies its values, if one does.
    pub deployment: Option<Rc<Deployment>>,
    /// `None` for a plain command, and for a harness that the config no longer defines.
    pub harness: Option<Rc<dyn Harness>>,
    /// Its source when no flag overrides it.
    pub own_source: Option<Source>,
    /// Its source in this run.
    pub source: Option<Source>,
    /// The command that was typed for it, if it is about to run for the first time.
    pub first_command: Option<CommandLine>,
}

impl Session {
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// Whether no source was chosen for it in particular.
    pub fn follows_default(&self) -> bool {
        self.record.source.is_none() || self.record.source_is_shared
    }

    /// The name as a shell would need it.
    pub fn quoted_name(&self) -> String {
        shlex::try_quote(self.name()).unwrap_or_default().into()
    }

    /// What a roll that has not been finished meant to do with it.
    pub fn intent(&self) -> Option<&Intent> {
        self.record.intent.as_ref()
    }

    /// The tmux session that it is given when it has no pane.
    pub fn tmux_target(&self) -> String {
        match &self.registration {
            Some(registration) => registration.tmux_target.clone(),
            None => format!("loop-{}", self.name()),
        }
    }

    pub fn work_item(&self) -> Option<&str> {
        self.registration.as_ref()?.work_item()
    }

    pub fn passthrough(&self) -> Option<&Passthrough> {
        self.deployment.as_ref()?.passthrough.as_ref()
    }

    /// Whether it is a plain command only because its command line showed no agent.
    pub fn is_presumed_plain(&self) -> bool {
        self.harness.is_none() && !self.record.harness_chosen
    }

    pub fn should_be_running(&self) -> bool {
        !self.record.stopped
            && self.registration.as_ref().is_none_or(|registration| registration.is_active)
    }
}
