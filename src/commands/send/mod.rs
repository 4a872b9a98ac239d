//! `send`: pastes a message into agents and submits it, at most once for each id.

mod attempt;
mod message;

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, stream};
pub use message::{Letter, MAX_MESSAGE};
use tokio::time::sleep;

use self::attempt::Attempt;
pub use self::attempt::Sent;
use crate::{
    failure::{Failure, Kind, Result},
    model::{FlagUse, Pick, Picked, Reading, Request, Session},
    observe::{Fleet, Life, Observed, look, look_at_records},
    roll::{Context, step::upkeep::upkeep},
    store::Event,
};

/// How many sessions are sent to at once. Each holds a few descriptors.
const AT_ONCE: usize = 16;

struct Recipient {
    session: Session,
    tmux_target: String,
    delivery: Option<Sent>,
}

/// To the named sessions, or else to each picked agent that is running. Gives what became of each.
pub async fn send(
    cx: Context<'_>,
    pick: Pick,
    message: &Letter,
    id: Option<&str>,
    retries: u32,
) -> Result<Vec<(String, Sent)>> {
    let Context { site, settings, .. } = cx;
    let everyone =
        Request { flag: FlagUse::Ignored, reading: Reading::Nothing, ..Request::default() };
    let request = Request::for_acting_on(pick);
    let mut now = look(site, settings, &request).await;
    if now.as_ref().is_ok_and(|fleet| fleet.picked().any(|it| it.is_new())) {
        let _lock = cx.lock().await?;
        now = look(site, settings, &request).await;
        upkeep(cx, now.as_ref().map_err(Failure::clone)?, |it| !it.is_new()).await?;
    }
    let mut all = match &now {
        Ok(fleet) => recipients(fleet, message)?,
        // While tmux does not answer, the records alone say who is meant.
        Err(failure) if failure.kind == Kind::Fault && request.pick.is_by_name() => {
            recipients(&look_at_records(site, settings, &request).await?, message)?
        }
        Err(failure) => return Err(failure.clone()),
    };
    let sleepers = now.iter().flat_map(Fleet::picked).filter(|it| it.is_asleep());
    let only = Some(HashSet::from_iter(sleepers.map(|it| it.name().to_owned())))
        .filter(|names| !names.is_empty());
    if only.is_some() {
        let woken = super::sleep::wake(cx, Pick { only, ..Pick::default() }).await?;
        for row in woken.rows.iter().filter(|row| row.pid.is_none()) {
            cx.progress.warn(format!("{} could not wake: {}", row.name, row.why.detail()));
        }
        now = look(site, settings, &everyone).await;
    }
    for attempt in 1.. {
        let open: Vec<_> = all.iter_mut().filter(|one| one.delivery.is_none()).collect();
        let names: Vec<_> = open.iter().map(|one| one.session.name()).collect();
        let results = try_each(cx, now, &names, message, id)
            .await
            .unwrap_or_else(|failure| names.iter().map(|_| Err(failure.cause.clone())).collect());
        let (pause, mut failed) = (Duration::from_millis(500 << (attempt - 1).min(6)), Vec::new());
        for (one, result) in open.into_iter().zip(results) {
            match result {
                Ok(delivery) => one.conclude(cx, id, delivery),
                Err(error) => {
                    site.log(
                        Event::DeliveryFailed { id, attempt, error: &error },
                        &one.session,
                        &one.tmux_target,
                    );
                    if attempt <= retries {
                        cx.progress.warn(format!(
                            "not delivered to {}: {error}; trying again in {} s",
                            one.session.name(),
                            pause.as_secs_f32()
                        ));
                    }
                    failed.push((one, error));
                }
            }
        }
        if failed.is_empty()
            || attempt > retries
            || cx.cancel.run_until_cancelled(sleep(pause)).await.is_none()
        {
            failed
                .into_iter()
                .for_each(|(one, detail)| one.conclude(cx, id, Sent::Abandoned { detail }));
            break;
        }
        now = look(site, settings, &everyone).await;
    }
    Ok(all
        .into_iter()
        .filter_map(|one| Some((one.session.name().to_owned(), one.delivery?)))
        .collect())
}

fn recipients(fleet: &Fleet, message: &Letter) -> Result<Vec<Recipient>> {
    let is_agent =
        |session: &Session| session.harness.is_some() || session.record.inner_agent.is_some();
    // One that a roll has stopped will be back for a later attempt.
    let is_there = |it: &Observed| {
        matches!(
            it.life,
            Life::Running(_) | Life::Asleep(_) | Life::Restarting(..) | Life::Disputed(_)
        )
    };
    let chosen: Vec<_> = fleet
        .picked()
        .filter(|it| it.picked == Picked::ByName || (is_agent(&it.session) && is_there(it)))
        .collect();
    if chosen.iter().any(|one| is_agent(&one.session)) && message.0.trim_start().starts_with('!') {
        return Err(Failure::refusal(
            "agents run a message that begins with ! as a shell command",
            "put a word before it",
        ));
    }
    Ok(chosen
        .into_iter()
        .map(|one| Recipient {
            session: one.session.clone(),
            tmux_target: one.tmux_target(),
            delivery: None,
        })
        .collect())
}

/// One attempt at each, all over one connection.
async fn try_each(
    cx: Context<'_>,
    now: Result<Fleet>,
    names: &[&str],
    message: &Letter,
    id: Option<&str>,
) -> Result<Vec<Result<Sent, String>>> {
    let now = now?;
    let attempt = Attempt { site: cx.site, fleet: &now, message, id };
    let results =
        stream::iter(names).map(|name| attempt.deliver(name)).buffered(AT_ONCE).collect().await;
    cx.site.tmux.detach().await;
    Ok(results)
}

impl Recipient {
    fn conclude(&mut self, cx: Context, id: Option<&str>, delivery: Sent) {
        let log = |event| cx.site.log(event, &self.session, &self.tmux_target);
        match &delivery {
            Sent::Delivered => log(Event::Delivered { id }),
            Sent::Abandoned { detail } => log(Event::DeliveryAbandoned { id, error: detail }),
            Sent::Duplicate => {}
        }
        self.delivery = Some(delivery);
    }
}
