use std::{ffi::OsString, io::Read, os::unix::ffi::OsStrExt};

use serde_json::json;

use super::{console::Console, context::App, signals};
use crate::{
    commands::send::{Letter, MAX_MESSAGE, Sent, send},
    failure::{Failure, Result},
    model::Pick,
};

#[derive(clap::Args)]
#[command(override_usage = "loop send [OPTIONS] (--all | <SESSION>) <TEXT>")]
pub struct Args {
    /// A managed agent, by name or pane id
    // Under `--all` this one word is the message. clap cannot skip a first positional argument
    // and still allow flags between the two.
    #[arg(value_name = "SESSION")]
    name: OsString,
    /// The message, or - to read it from standard input
    #[arg(allow_hyphen_values = true, required_unless_present = "all", conflicts_with = "all")]
    text: Option<OsString>,
    /// Send it to every managed agent that is running
    #[arg(long)]
    all: bool,
    /// Deliver at most one message with this id to each agent
    #[arg(long)]
    #[arg(help_heading = "Delivery", hide_short_help = true)]
    id: Option<String>,
    /// How many more times to try after a failure
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(..=1000))]
    #[arg(help_heading = "Delivery", hide_short_help = true)]
    retries: u32,
}

pub async fn run(args: &Args, app: &App, console: &Console) -> Result<u8> {
    let (named, text) = match &args.text {
        Some(text) => (Some(args.name.to_string_lossy().into_owned()), text),
        None => (None, &args.name),
    };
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
    let deliveries = send(
        cx,
        Pick::named(named.iter().cloned().collect()),
        &message,
        args.id.as_deref(),
        args.retries,
    )
    .await?;
    let mut rows = Vec::new();
    for (name, delivery) in &deliveries {
        let name = named.as_ref().unwrap_or(name);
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
    let document = || if args.all { json!({"sessions": rows}) } else { json!(rows.first()) };
    Ok(console.finish(document, signals::exit_code().unwrap_or(is_incomplete.into())))
}
