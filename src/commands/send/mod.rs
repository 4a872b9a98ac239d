//! `send`: pastes a message into agents and submits it, at most once for each id.

mod attempt;
mod message;

use std::time::Duration;

use futures_util::{StreamExt, stream};
pub use message::{MAX_MESSAGE, Message};
use serde::Serialize;
use tokio::time::sleep;

use self::attempt::Attempt;
use crate::{
    failure::{Failure, Result},
    model::Session,
    observe::{Observation, observe},
    roll::Context,
    store::events::Event,
};

/// How many sessions are sent to at once. Each holds a few descriptors.
const AT_ONCE: usize = 16;

#[derive(Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Delivery {
    Delivered,
    /// This id was delivered before.
    Duplicate,
    Abandoned {
        detail: String,
    },
}

struct Recipient {
    session: Session,
    tmux_target: String,
    delivery: Option<Delivery>,
}

/// With no name, to every managed agent that is running. Gives what became of each.
pub async fn send(
    cx: Context<'_>,
    name: Option<&str>,
    message: &Message,
    id: Option<&str>,
    retries: u32,
) -> Result<Vec<(String, Delivery)>> {
    let Context { site, settings, .. } = cx;
    let mut now = observe(site, settings).await;
    let mut all = match &now {
        Ok(now) => recipients(now, name, message)?,
        // While tmux does not answer, the records alone say who is meant.
        Err(_) if name.is_some() => {
            recipients(&Observation::of_records(site, settings), name, message)?
        }
        Err(failure) => return Err(failure.clone()),
    };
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
                .for_each(|(one, detail)| one.conclude(cx, id, Delivery::Abandoned { detail }));
            break;
        }
        now = observe(site, settings).await;
    }
    Ok(all
        .into_iter()
        .filter_map(|one| Some((one.session.name().to_owned(), one.delivery?)))
        .collect())
}

fn recipients(now: &Observation, name: Option<&str>, message: &Message) -> Result<Vec<Recipient>> {
    let is_agent =
        |session: &Session| session.harness.is_some() || session.record.inner_agent.is_some();
    let chosen = match name {
        Some(name) => vec![now.named(name)?],
        // One that a roll has stopped will be back for a later attempt.
        None => (now.sessions.iter())
            .filter(|one| {
                is_agent(&one.session)
                    && (one.running().is_some()
                        || one.dispute().is_some()
                        || one.session.record.is_interrupted())
            })
            .collect(),
    };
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
    now: Result<Observation>,
    names: &[&str],
    message: &Message,
    id: Option<&str>,
) -> Result<Vec<Result<Delivery, String>>> {
    let now = now?;
    let attempt = Attempt { site: cx.site, now: &now, message, id };
    let results =
        stream::iter(names).map(|name| attempt.deliver(name)).buffered(AT_ONCE).collect().await;
    cx.site.tmux.detach().await;
    Ok(results)
}

impl Recipient {
    fn conclude(&mut self, cx: Context, id: Option<&str>, delivery: Delivery) {
        let log = |event| cx.site.log(event, &self.session, &self.tmux_target);
        match &delivery {
            Delivery::Delivered => log(Event::Delivered { id }),
            Delivery::Abandoned { detail } => log(Event::DeliveryAbandoned { id, error: detail }),
            Delivery::Duplicate => {}
        }
        self.delivery = Some(delivery);
    }
}
