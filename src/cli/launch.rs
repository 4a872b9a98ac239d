//! The hidden `launch` subcommand, which panes run. See [`crate::roll::launcher`].

use std::{ffi::OsStr, path::Path, process::ExitCode};

use super::{
    console::Console,
    context::{
        Configs, block_on, {self},
    },
    global::{Format, Global},
};
use crate::{
    failure::{Failure, Result},
    roll::{
        step::unattended::order_from_record,
        tools::launcher::{Order, ask_and_exec},
    },
    store::State,
};

/// Returns only if no program could be run.
pub fn run(channel: &OsStr, ticket: &OsStr, record: &Path) -> ExitCode {
    let unanswered = || block_on(from_record(record)).map(|order| order.exec());
    let failure = match ask_and_exec(channel, ticket, &std::env::vars_os().collect())
        .map_or_else(unanswered, Ok)
    {
        Ok(error) => Failure::fault(
            format!("loop cannot run this agent's program: {error}"),
            "check its folder and PATH",
        ),
        Err(failure) => failure,
    };
    Console::new(Format::Text, "loop").fail(&failure, false).into()
}

/// The roll was killed, or the operator respawned the pane by hand.
async fn from_record(path: &Path) -> Result<Order> {
    let (app, name) = app_of_record(path, None)?;
    order_from_record(&app.site, &app.settings, &name).await
}

/// What a process in a pane works with, and the name of its agent.
pub fn app_of_record(path: &Path, socket: Option<&Path>) -> Result<(context::App, String)> {
    let unreadable = |cause| {
        Failure::refusal(format!("the record {} {cause}", path.display()), "nothing was started")
    };
    let record = State::read(path).map_err(unreadable)?;
    let (global, caller) =
        (Global { socket: socket.map(Into::into), ..Global::default() }, context::caller()?);
    let socket = context::socket(&global, &caller)?;
    let configs = Configs {
        own: record.config.filter(|path| path.exists()),
        the_loop: record.deployment,
        nearby: None,
    };
    let app = context::assemble(&global, caller, socket, State::around(path), configs)?;
    Ok((app, record.name))
}
