//! What a launcher runs when no roll answers it.

use tokio::time::timeout;

use super::launcher::Order;
use crate::{
    failure::{Failure, Result},
    harness::{Agent, Known},
    model::{Options, Session, Settings, Site},
    observe::{Observation, Observed, Sources, WayBack, Whereabouts, locate::agents, remember},
    plan::Step,
    store::events::Event,
};

/// The session as its record has it, on the source's current values over the pane's own environment.
pub async fn order_from_record(site: &Site, settings: &Settings, name: &str) -> Result<Order> {
    let (now, options) = (Observation::of_records(site, settings), Options::default());
    let mut session = now.named(name)?.session.clone();
    session.record.conversation = last_conversation(&session, &now).or(session.record.conversation);
    // `respawn-pane -k` only hangs the old process up, and does not wait for it.
    let stopping = session.intent().into_iter().flat_map(|intent| &intent.stopping);
    for old in session.record.process.iter().chain(stopping) {
        let lives_on = |_| {
            Failure::refusal(
                format!("{name} is still running as process {}", old.pid),
                "restart it with loop instead",
            )
        };
        timeout(options.timing.grace, old.exited()).await.map_err(lives_on)?;
    }
    let mut sources = Sources::default();
    sources.read_for_record(session.source.as_ref()).await?;
    let mut observed = Observed::new(session, Whereabouts::Absent);
    sources.follow_direnv(settings, [&observed].into_iter()).await;
    observed.compare(&sources, &[]);
    let Step { launch, record, .. } = WayBack::read(settings, &now, &observed, None)
        .and_then(|way| Step::new(&observed, way, &options))
        .map_err(|skip| Failure::refusal(format!("{name} cannot be started"), skip))?;
    let mut env = settings.caller.env.clone();
    env.overlay(&remember::recorded_environment(settings, &record));
    let env = observed.expected.apply(env);
    let lost = record.lacking_in(&env);
    if !lost.is_empty() {
        site.log(Event::VariablesLost { names: &lost }, &observed.session, &observed.tmux_target());
    }
    Ok(Order { argv: launch.argv(), cwd: launch.cwd, env })
}

/// The conversation that the old process is on, if it has not quite gone. The record may be from
/// before a `/clear`.
fn last_conversation(session: &Session, now: &Observation) -> Option<String> {
    let root = session.record.process.filter(|process| process.is_alive())?;
    let found = agents(&now.table, root.pid, session.harness.as_slice()).next()?;
    let (cwd, env) = &found.stat.process.cwd().zip(found.stat.process.environment())?;
    let arguments = &found.harness.flags.parse(&found.line.args);
    let agent =
        Agent { processes: &found.processes, arguments, cwd, env, title: "", table: &now.table };
    let known = session.record.conversation.as_deref().map_or(Known::Nothing, Known::Id);
    found.harness.conversation(&agent, known, &now.conversations).ok()
}
