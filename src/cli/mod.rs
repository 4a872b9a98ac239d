//! The command line. This is the only part that prints, or reads `loop`'s own environment.

mod adopt;
mod args;
mod audit;
mod completions;
mod console;
mod context;
mod detach;
mod doctor;
mod env;
mod events;
mod global;
mod init;
mod launch;
mod next;
mod offer;
mod placeholder;
mod refresh;
mod replay;
mod report;
mod restart;
mod selectors;
mod send;
mod signals;
mod sleep;
mod spool;
mod start;
mod status;
mod summary;
mod switch;
mod table;
mod tuning;
mod watch;

use std::process::ExitCode;

use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ContextValue},
};

use self::{
    args::{Action, Cli, SessionsAction},
    console::Console,
    context::block_on,
    global::{Format, Global},
};
use crate::{
    argv::{ASLEEP, WAKING, launcher_arguments, sleeper_arguments},
    failure::Result,
    roll::tools::launcher::{VERSION, VERSION_QUESTION},
    secrecy::{Withholding, without_value},
};

/// Runs `loop` with this process's arguments.
pub fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    // Every pane of a roll runs this, so it skips the parser and the runtime.
    if let Some((channel, ticket, record)) = launcher_arguments(&args) {
        return launch::run(channel, ticket, record);
    } else if let Some((record, socket)) = sleeper_arguments(&args, ASLEEP) {
        return placeholder::wait(record, socket);
    } else if let Some((record, socket)) = sleeper_arguments(&args, WAKING) {
        return placeholder::wake_at_key(record, socket);
    } else if args.get(1).is_some_and(|word| word == VERSION_QUESTION) {
        Console::new(Format::Text, "loop").print(&VERSION.to_string());
        return ExitCode::SUCCESS;
    }
    let Cli { global, command } = Cli::try_parse_from(&args).unwrap_or_else(|mut error| {
        for kind in
            [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
        {
            if let Some(ContextValue::String(word)) = error.get(kind) {
                error.insert(kind, ContextValue::String(without_value(word)));
            }
        }
        error.exit()
    });
    start_tracing(global.verbose);
    let command = command.unwrap_or(Action::Status(Default::default()));
    let console = Console::new(
        if global.json { Format::Json } else { global.format },
        &offer::invocation(&global),
    );
    let is_status = matches!(command, Action::Status(_));
    let code = block_on(run(command, &global, &console))
        .unwrap_or_else(|failure| console.fail(&failure, is_status));
    code.max(console.close().into()).into()
}

async fn run(command: Action, global: &Global, console: &Console) -> Result<u8> {
    match command {
        Action::Replay(args) => return replay::run(&args, console),
        Action::Completions(args) => return completions::run(&args, Cli::command(), console),
        Action::Exec(args) => return env::exec(args, context::app(global), console).await,
        Action::Man => return completions::man(Cli::command(), console),
        Action::Watch(ref args) if args.detach => return detach::again("--detach", console),
        Action::Refresh(ref args) if args.background => {
            return detach::again("--background", console);
        }
        _ => {}
    }
    let app = context::app(global)?;
    let result = match command {
        Action::Restart(args) | Action::Sessions(SessionsAction::Restart(args)) => {
            restart::run(args, &app, global, console).await
        }
        Action::Refresh(args) => refresh::run(args, &app, global, console).await,
        Action::Status(args) => status::run(&args, &app, global, console).await,
        Action::Start(args) => start::start(args, &app, global, console).await,
        Action::Stop(args) => start::stop(&args, &app, console).await,
        Action::Adopt(args) => adopt::run(args, &app, console).await,
        Action::Send(args) => send::run(&args, &app, console).await,
        Action::Watch(args) => watch::run(&args, &app, global, console).await,
        Action::Audit(args) => audit::run(&args, &app, console).await,
        Action::Sleep(args) => sleep::sleep(&args, &app, console).await,
        Action::Wake(args) => sleep::wake(&args, &app, console).await,
        Action::Switch(args) => switch::run(args, &app, console).await,
        Action::Env => env::show(&app, console).await,
        Action::Forget(args) => start::forget(&args, &app, console).await,
        Action::Init(args) => init::run(&args, &app, global, console),
        Action::Events(args) => events::run(&args, &app, console).await,
        Action::Doctor(args) => doctor::run(&args, &app, console).await,
        Action::ResurrectHook(args) => watch::resurrect_hook(&args, &app, console).await,
        Action::Names => completions::names(&app, console),
        Action::Replay(_) | Action::Completions(_) | Action::Exec(_) | Action::Man => Ok(0),
    };
    app.site.tmux.detach().await;
    let unrecorded = app.site.tmux.recorder.as_ref().and_then(|recorder| recorder.finish().err());
    let warnings = unrecorded
        .map(|error| format!("the recording is incomplete: {error}; check the disk"))
        .into_iter()
        .chain(app.site.events.take_failure());
    warnings.for_each(|warning| console.complain("warning", &warning));
    result
}

fn start_tracing(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => tracing::Level::INFO,
        2 => tracing::Level::DEBUG,
        _ => tracing::Level::TRACE,
    };
    // Its own complaint about a closed stderr would be a panic, in the middle of a roll.
    let _ = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(|| Withholding(spool::stderr()))
        .log_internal_errors(false)
        .try_init();
}
