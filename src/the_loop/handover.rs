//! What a deployment gives to one session.

use std::rc::Rc;

use super::{Deployment, Passthrough, Registration};
use crate::{
    env::{Environment, Secret},
    store::Rule,
};

#[derive(Clone)]
pub struct Handover {
    pub deployment: Rc<Deployment>,
    /// `None` where neither a config, nor a pane, nor the record shows it.
    pub rule: Option<Rule>,
}

impl Handover {
    pub fn passthrough(&self) -> Option<&Passthrough> {
        (self.rule == Some(Rule::Passthrough)).then_some(&self.deployment.passthrough)
    }

    /// Whether handing over these values would be a guess at the rule. With no version in the
    /// config, the whole file is safe to give unless that hands the-loop's agents its credentials.
    pub fn is_a_guess(&self, values: &Environment, is_registered: bool) -> bool {
        let Deployment { has_version, passthrough, .. } = &*self.deployment;
        self.rule.is_none()
            && (*has_version || (is_registered && passthrough.has_credential(values)))
    }

    /// The variables by which the-loop tells a session what it is.
    pub fn variables(
        &self,
        registration: &Registration,
    ) -> impl Iterator<Item = (&'static str, Secret)> {
        let all = [
            ("THE_LOOP_WORK_ITEM", registration.work_item().map(Secret::new)),
            ("THE_LOOP_CLI_CONFIG", Some(Secret::new(&self.deployment.path))),
            ("THE_LOOP_INSTANCE", self.deployment.instance.as_ref().map(Secret::new)),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// Which of the-loop's two rules applies, for the user to read.
pub fn describe_rule(rule: Option<Rule>) -> &'static str {
    match rule {
        Some(Rule::WholeFile) => {
            "the-loop's 19.x rule applies: its sessions get the whole env file"
        }
        Some(Rule::Passthrough) => {
            "the-loop's 20.x rule applies: its sessions get only the passthrough names"
        }
        None => {
            "nothing shows whether the-loop's 19.x or 20.x rule applies; the_loop_rule in loop's config settles it"
        }
    }
}
