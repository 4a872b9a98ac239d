//! Starting a session from its record alone.

use crate::failure::{Failure, Result};
use crate::fleet::{
    Fleet,
    launcher::Order,
    plan::Options,
    preflight::{Preflight, remember},
    session::Session,
    sources::Sources,
    wanted::Wanted,
};

impl Fleet {
    /// What a launcher runs when no roll answers it: the session as its record has it, on the
    /// source's current values over the pane's own environment.
    pub async fn order_from_record(&self, name: &str) -> Result<Order> {
        let survey = self.survey_of(None, Vec::new());
        let seen = survey.named(name)?;
        let Session { record, .. } = &seen.session;
        if let Some(process) = record
            .intent
            .iter()
            .flat_map(|intent| &intent.stopping)
            .find(|process| process.is_alive())
        {
            return Err(Failure::refusal(
                format!("{name} is still running as process {}", process.pid),
                "run `loop restart` instead",
            ));
        }
        let mut sources = Sources::default();
        self.read_for_record(&seen.session, &mut sources).await?;
        let wanted = sources
            .wanted(self, &seen.session, None)
            .unwrap_or_else(|| Wanted::new(&seen.session, None, None));
        let preflight = Preflight {
            fleet: self,
            survey: &survey,
            options: &Options::default(),
            seen,
            wanted: &wanted,
        };
        let step = preflight
            .step(None)
            .map_err(|skip| Failure::refusal(format!("{name} cannot be started"), skip))?;
        let mut env = self.caller.env.clone();
        env.overlay(&remember::recorded_environment(self, record));
        Ok(Order { cwd: step.cwd, env: wanted.apply(env), argv: step.argv })
    }
}
