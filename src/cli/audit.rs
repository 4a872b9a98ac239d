use std::io::Read;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::{
    console::{BAD, Console, DIM, GOOD, NOTICE, clean, count, paint},
    context::App,
};
use crate::{
    commands::audit::{Audit, Hideout, Trove, audit},
    env::{MAX_SOURCE, Secret},
    failure::{Failure, Result},
};

/// So many of one folder's files are shown, and of what could not be read.
const SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Look for one more value too, read from standard input
    #[arg(long, value_name = "-")]
    value: Option<String>,
}

fn read_value(word: &str) -> Result<Secret> {
    let refusal =
        |cause: &str| Failure::refusal(cause, "pass --value -, and give one key on standard input");
    if word != "-" {
        return Err(refusal("a value on a command line would be one more copy of it"));
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MAX_SOURCE as u64)
        .read_to_end(&mut bytes)
        .map_err(|error| refusal(&error.to_string()))?;
    Ok(Secret::new(encoding_rs::UTF_8.decode(&bytes).0.trim()))
}

pub async fn run(args: &Args, app: &App, console: &Console) -> Result<u8> {
    let extra = args.value.as_deref().map(read_value).transpose()?;
    let style = ProgressStyle::with_template("{bytes:.dim} searched")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let searched = ProgressBar::no_length().with_style(style);
    let mut audit = audit(&app.site, &app.settings, extra, &|bytes| searched.inc(bytes)).await?;
    searched.finish_and_clear();
    audit.holders.iter_mut().for_each(|holder| holder.cure = console.aim(&holder.cure));
    if !console.is_json() {
        list(&audit, console);
    }
    let sought = count(audit.sought, "retired value");
    match (audit.holders.len(), audit.unread.len()) {
        _ if audit.sought == 0 => console
            .say("No retired value is known. To look for one, pass it to `loop audit --value -`."),
        (0, 0) => console.say_in(GOOD, &format!("Looked for {sought}, and found no holder.")),
        (0, unread) => console.say_in(
            NOTICE,
            &format!(
                "Looked for {sought}; {} could not be read, and may hold one.",
                count(unread, "place")
            ),
        ),
        (holders, _) => console
            .say_in(BAD, &format!("Looked for {sought}, and found {}.", count(holders, "holder"))),
    }
    if audit.is_still_given {
        console.say_in(NOTICE, "A source still gives that value. Replace it there first, or every restart hands it out again.");
    }
    console.say("A key works until it is revoked, which only its provider can do.");
    Ok(console.finish(
        || json!({"holders": audit.holders, "unread": audit.unread}),
        (!audit.holders.is_empty()).into(),
    ))
}

fn list(audit: &Audit, console: &Console) {
    let line = |style, label: &str, text: &str| {
        console.print(&(paint(style, &format!("{label:9}")) + &clean(text)))
    };
    let is_same_folder =
        |one: &Trove, next: &Trove| one.kind == Hideout::File && one.place == next.place;
    for group in audit.holders.chunk_by(is_same_folder) {
        for it in group.iter().take(SHOWN) {
            let parts = [
                it.path.clone().filter(|_| it.kind == Hideout::File).or(Some(it.place.clone())),
                it.pid.map(|pid| format!("pid {pid}")),
                it.pane.map(|pane| pane.to_string()),
                it.name.clone(),
            ];
            line(BAD, it.kind.into(), &Vec::from_iter(parts.into_iter().flatten()).join("  "));
            console.print(&paint(DIM, &format!("{:9}{}", "", it.cure)));
        }
        if group.len() > SHOWN {
            line(
                BAD,
                "file",
                &format!(
                    "{} more under {}; --json lists them",
                    group.len() - SHOWN,
                    group[0].place
                ),
            );
        }
    }
    audit.unread.iter().take(SHOWN).for_each(|text| line(NOTICE, "unread", text));
    if audit.unread.len() > SHOWN {
        line(NOTICE, "unread", &format!("{} more; --json lists them", audit.unread.len() - SHOWN));
    }
}
