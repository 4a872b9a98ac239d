//! A managed session: a record of ours, an entry in the-loop's registry, or both.

use std::rc::Rc;

use crate::{
    argv::{CommandLine, quote},
    env::Source,
    harness::Harness,
    store::Record,
    the_loop::{Handover, Passthrough, Registration},
};

#[derive(Clone)]
pub struct Session {
    /// For a registered session this may not have been saved yet.
    pub record: Record,
    pub registration: Option<Registration>,
    /// The deployment that supplies its values, if one does.
    pub handover: Option<Handover>,
    /// `None` for a plain command, and for a harness that the config no longer defines.
    pub harness: Option<Rc<Harness>>,
    /// The source that it was given, or else the default one. A flag may override it.
    pub own_source: Option<Source>,
    /// What `loop switch` lays over that. The record has it from the stop, and loses it if the step fails.
    pub switch: Option<Source>,
    /// Its whole source in this run.
    pub source: Option<Source>,
    /// The command that was typed for it, if it is about to run for the first time.
    pub first_command: Option<CommandLine>,
}

impl Session {
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// The name as a shell would need it.
    pub fn quoted_name(&self) -> String {
        quote(self.name())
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
        self.handover.as_ref()?.passthrough()
    }

    /// Whether it is a plain command only because its command line showed no agent.
    pub fn is_presumed_plain(&self) -> bool {
        self.harness.is_none() && !self.record.harness_chosen
    }
}
