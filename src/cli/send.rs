use std::{ffi::OsString, io::Read, os::unix::ffi::OsStrExt};

use serde_json::json;

use super::{console::Console, context::App, selectors::Selectors, signals};
use crate::{
    commands::send::{Letter, MAX_MESSAGE, Sent, send},
    failure::{Failure, Result},
};

#[derive(clap::Args)]
#[command(override_usage = "loop send [OPTIONS] (--all | <SELECTOR>...) <TEXT>")]
pub struct Args {
    /// Agents, by name or pane id, and last the message; - reads it from standard input
    // clap cannot let a list take words that begin with a dash, and still allow flags after it.
    #[arg(value_name = "AGENT")]
    first: OsString,
    #[arg(allow_hyphen_values = true, conflicts_with = "all", hide = true)]
    second: Option<OsString>,
    #[arg(hide = true)]
    more: Vec<OsString>,
    /// Send it to every managed agent
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    selectors: Selectors,
    /// Deliver at most one message with this id to each agent
    #[arg(long)]
    #[arg(help_heading = "Delivery", hide_short_help = true)]
    id: Option<String>,
    /// How many more times to try after a failure; the pause doubles from 0.5 s to 32 s
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(..=1000))]
    #[arg(help_heading = "Delivery", hide_short_help = true)]
    retries: u32,
}

pub async fn run(args: &Args, app: &App, console: &Console) -> Result<u8> {
    let mut words: Vec<_> =
        [&args.first].into_iter().chain(&args.second).chain(&args.more).collect();
    let text = words.pop().unwrap_or(&args.first);
    let names: Vec<_> = words.iter().map(|name| name.to_string_lossy().into_owned()).collect();
    let pick = args.selectors.pick_some(&names, args.all, app)?;
    let named = names.first().filter(|_| names.len() == 1 && args.selectors.is_empty());
    let mut input = Vec::new();
    if text == "-" {
        let read = std::io::stdin().take(MAX_MESSAGE as u64 + 1).read_to_end(&mut input);
        read.map_err(|error| {
            Failure::refusal(
                format!("cannot read standard input: {error}"),
                "give the text as an argument",
            )
        })?;
    }
    let message = Letter::new(if text == "-" { &input } else { text.as_bytes() })?;
    let (options, cancel) = (Default::default(), signals::cancellation()?);
    let cx = app.context(&options, console, &cancel);
    let deliveries = send(cx, pick, &message, args.id.as_deref(), args.retries).await?;
    let mut rows = Vec::new();
    for (name, delivery) in &deliveries {
        let name = named.unwrap_or(name);
        match delivery {
            Sent::Delivered => console.say(&format!("Delivered to {name}.")),
            Sent::Duplicate => {
                console.say(&format!("Already delivered to {name}; not sent again."))
            }
            Sent::Abandoned { detail } => console.error(&Failure::fault(
                format!("delivery to {name} abandoned: {detail}"),
                "see to that, then send it again with the same id",
            )),
        }
        let mut row = json!(delivery);
        (row["ref"], row["id"]) = (json!(name), json!(args.id));
        rows.push(row);
    }
    if deliveries.is_empty() {
        console.say("No managed agent is running, so nothing was sent.");
    }
    let is_incomplete =
        deliveries.iter().any(|(_, delivery)| matches!(delivery, Sent::Abandoned { .. }));
    let document = || if named.is_none() { json!({"sessions": rows}) } else { json!(rows.first()) };
    Ok(console.finish(document, signals::exit_code().unwrap_or(is_incomplete.into())))
}
