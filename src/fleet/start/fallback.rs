//! Starting a session from its record alone.

use tokio::time::timeout;

use crate::{
    failure::{Failure, Result},
    fleet::{
        Fleet,
        launcher::Order,
        locate::agents,
        plan::Options,
        preflight::{Preflight, remember},
        session::Session,
        sources::Sources,
        survey::{Place, Seen, Survey},
        wanted::Wanted,
    },
    harness::{Agent, Known},
};

impl Fleet {
    /// What a launcher runs when no roll answers it: the session as its record has it, on the
    /// source's current values over the pane's own environment.
    pub async fn order_from_record(&self, name: &str) -> Result<Order> {
        let (survey, options) = (self.survey_of(None, Vec::new()), Options::default());
        let mut session = survey.named(name)?.session.clone();
        session.record.conversation =
            last_conversation(&session, &survey).or(session.record.conversation);
        // `respawn-pane -k` only hangs the old process up, and does not wait for it.
        let record = &session.record;
        for old in
            record.process.iter().chain(record.intent.iter().flat_map(|intent| &intent.stopping))
        {
            let lives_on = |_| {
                Failure::refusal(
                    format!("{name} is still running as process {}", old.pid),
                    "run `loop restart` instead",
                )
            };
            timeout(options.grace, old.exited()).await.map_err(lives_on)?;
        }
        let mut sources = Sources::default();
        self.read_for_record(&session, &mut sources).await?;
        let wanted = sources
            .wanted(self, &session, None)
            .unwrap_or_else(|| Wanted::new(&session, None, None));
        let seen = Seen { session, place: Place::Absent };
        let preflight = Preflight {
            fleet: self,
            survey: &survey,
            options: &options,
            seen: &seen,
            wanted: &wanted,
        };
        let step = preflight
            .step(None)
            .map_err(|skip| Failure::refusal(format!("{name} cannot be started"), skip))?;
        let mut env = self.caller.env.clone();
        env.overlay(&remember::recorded_environment(self, &step.record));
        Ok(Order { argv: step.argv(), cwd: step.cwd, env: wanted.apply(env) })
    }
}

/// The conversation that the old process is on, if it has not quite gone. The record may be from
/// before a `/clear`.
fn last_conversation(session: &Session, survey: &Survey) -> Option<String> {
    let table = &survey.table;
    let root = session.record.process.filter(|process| process.is_alive())?;
    let found = agents(table, root.pid, session.harness.as_slice()).next()?;
    let (cwd, env) = found.stat.process.cwd().zip(found.stat.process.environment())?;
    let arguments = found.harness.flags().parse(&found.line.args);
    let agent = Agent {
        processes: &found.processes,
        arguments: &arguments,
        cwd: &cwd,
        env: &env,
        title: "",
        table,
    };
    found
        .harness
        .conversation(
            &agent,
            session.record.conversation.as_deref().map_or(Known::Nothing, Known::Id),
            &survey.conversations,
        )
        .ok()
}
