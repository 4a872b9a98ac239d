//! What a launcher runs when no roll answers it.

use std::time::Duration;

use tokio::time::timeout;

use crate::{
    failure::{Failure, Result},
    harness::{Agent, Known},
    model::{Goal, Options, Pick, Placing, Purpose, Reading, Request, Session, Settings, Skip},
    observe::{WayBack, agents, look_at_records, sessions},
    plan::Step,
    process::Table,
    roll::tools::launcher::Order,
    site::Site,
    store::Event,
};

const HANG_UP_PATIENCE: Duration = Duration::from_secs(5);

/// The session as its record has it, on the source's current values over the pane's own environment.
pub async fn order_from_record(site: &Site, settings: &Settings, name: &str) -> Result<Order> {
    let options = Options { goal: Goal::Start, ..Options::default() };
    let sessions = sessions::read(&site.state, settings).all;
    let session = sessions.iter().find(|session| session.name() == name);
    let answer = session.and_then(|session| last_conversation(session, &sessions));
    // `respawn-pane -k` only hangs the old process up, and does not wait for it.
    let (process, intent) =
        session.map(|it| (it.record.process, it.record.intent.clone())).unwrap_or_default();
    for old in process.into_iter().chain(intent.unwrap_or_default().stopping) {
        let lives_on = |_| {
            Failure::refusal(
                format!("{name} is still running as process {}", old.pid),
                "restart it with loop instead",
            )
        };
        timeout(HANG_UP_PATIENCE, old.exited()).await.map_err(lives_on)?;
    }
    let request = Request {
        purpose: Purpose::Start(Placing::Apart),
        pick: Pick::named(vec![name.to_owned()]),
        reading: Reading::Picked,
        ..Request::default()
    };
    let fleet = look_at_records(site, settings, &request).await?;
    let refusal = |skip| Failure::refusal(format!("{name} cannot be started"), skip);
    let observed = fleet.get(name).ok_or_else(|| refusal(Skip::Unregistered))?;
    let way = WayBack::read(settings, observed, answer.map(Ok));
    let Step { launch, record, .. } = Step::new(observed, way, &options).map_err(refusal)?;
    let mut env = settings.caller.env.clone();
    env.overlay(&settings.recorded_environment(&record));
    let env = observed.expected.apply(env);
    let lost = record.lacking_in(&env);
    if !lost.is_empty() {
        site.log(Event::VariablesLost { names: &lost }, &observed.session, &observed.tmux_target());
    }
    let argv = launch.argv();
    launch.prepare().map_err(|error| Failure::unwritable(&launch.cwd, error))?;
    Ok(Order { argv, cwd: launch.cwd, env, umask: record.umask })
}

/// The conversation that the old process is on, if it has not quite gone. The record may be from
/// before a `/clear`.
fn last_conversation(session: &Session, all: &[Session]) -> Option<String> {
    let root = session.record.process.filter(|process| process.is_alive())?;
    let table = &Table::read();
    let found = agents(table, root.pid, session.harness.as_slice()).next()?;
    let (cwd, env) = &found.stat.process.cwd().zip(found.stat.process.environment())?;
    let arguments = &found.harness.flags.parse(&found.line.args);
    let agent = Agent { processes: &found.processes, arguments, cwd, env, title: "", table };
    let known = session.record.conversation.as_deref().map_or(Known::Nothing, Known::Id);
    found
        .harness
        .conversation(
            &agent,
            known,
            &all.iter().filter_map(|it| it.record.conversation.clone()).collect(),
        )
        .ok()
}
