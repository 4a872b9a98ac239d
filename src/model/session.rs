//! A managed session: a record of ours, an entry in the-loop's registry, or both.

use std::rc::Rc;

use crate::{
    argv::CommandLine,
    env::{Environment, Source},
    harness::Harness,
    store::{
        record::{Intent, Record},
        the_loop::{Deployment, Passthrough, Registration, Rule},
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
    pub harness: Option<Rc<Harness>>,
    /// The source that it was given, or else the default one. A flag may override it.
    pub own_source: Option<Source>,
    /// The source of its folder, which lies over a default one.
    pub project: Option<Source>,
    /// Its whole source in this run.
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

    /// Makes this its source for the run, under its project's.
    pub fn put_on(&mut self, base: Option<&Source>) {
        self.source = match (base, &self.project) {
            (Some(base), Some(project)) if base != project => {
                Some(Source::Layers(vec![base.clone(), project.clone()]))
            }
            (base, project) => base.or(project.as_ref()).cloned(),
        };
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
        Some(&self.deployment.as_ref()?.passthrough)
            .filter(|_| self.rule() == Some(Rule::Passthrough))
    }

    pub fn rule(&self) -> Option<Rule> {
        self.deployment.as_ref()?.rule().or(self.record.the_loop_rule)
    }

    /// Whether handing it these values would be a guess at the-loop's rule. With no version in the
    /// config, the whole file is safe to give unless that hands the-loop's agents its credentials.
    pub fn lacks_rule(&self, values: &Environment) -> bool {
        self.rule().is_none()
            && self.deployment.as_ref().is_some_and(|deployment| {
                deployment.has_version
                    || (self.registration.is_some()
                        && deployment.passthrough.has_credential(values))
            })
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
