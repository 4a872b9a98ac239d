use std::{ffi::OsString, io::Read, os::unix::ffi::OsStrExt};

use serde_json::json;

use super::context::App;
use super::{console::Console, signals};
use crate::{
    commands::send::{Delivery, MAX_MESSAGE, Message, send},
    failure::{Failure, Result},
};

#[derive(clap::Args)]
pub struct Args {
    /// The session, by name or pane id
    #[arg(value_name = "SESSION")]
    name: String,
    /// The message, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: OsString,
    /// Deliver at most one message with this id to this session
    #[arg(long)]
    id: Option<String>,
    /// How many more times to try after a failure
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(..=1000))]
    retries: u32,
}

pub async fn run(args: &Args, app: &App, console: &Console) -> Result<u8> {
    let mut input = Vec::new();
    if args.text == "-" {
        let read = std::io::stdin().take(MAX_MESSAGE as u64 + 1).read_to_end(&mut input);
        read.map_err(|error| {
            Failure::refusal(
                format!("cannot read standard input: {error}"),
                "give the text as an argument",
            )
        })?;
    }
    let message = Message::new(if args.text == "-" { &input } else { args.text.as_bytes() })?;
    let (options, cancel) = (Default::default(), signals::cancellation()?);
    let cx = app.context(&options, console, &cancel);
    let delivery = send(cx, &args.name, &message, args.id.as_deref(), args.retries).await?;
    let name = &args.name;
    match &delivery {
        Delivery::Delivered => console.say(&format!("Delivered to {name}.")),
        Delivery::Duplicate => {
            console.say(&format!("Already delivered to {name}; not sent again."))
        }
        Delivery::Abandoned { detail } => {
            console.error(&Failure::fault(
                format!("delivery to {name} abandoned: {detail}"),
                "see to that, then send it again with the same id",
            ));
        }
    }
    let document = || {
        let mut document = json!(delivery);
        (document["ref"], document["id"]) = (json!(name), json!(args.id));
        document
    };
    Ok(console.finish(
        document,
        signals::exit_code().unwrap_or(matches!(delivery, Delivery::Abandoned { .. }).into()),
    ))
}
