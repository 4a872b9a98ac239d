//! The command line. This is the only part that prints, or reads `loop`'s own environment.

mod adopt;
mod args;
mod completions;
mod console;
mod context;
mod doctor;
mod env;
mod events;
mod global;
mod init;
mod launch;
mod offer;
mod replay;
mod report;
mod restart;
mod send;
mod signals;
mod spool;
mod start;
mod status;
mod summary;
mod table;
mod watch;

use std::process::ExitCode;

use clap::{
    Parser,
    error::{ContextKind, ContextValue},
};

use self::{
    args::{Cli, Command, Sessions},
    console::Console,
    global::{Format, Global},
};
use crate::{
    argv::launcher_arguments,
    failure::{Failure, Result},
    roll::launcher::{VERSION, VERSION_QUESTION},
    secrecy::{Withholding, without_value},
};

/// Runs `loop` with this process's arguments.
pub fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    // Every pane of a roll runs this, so it skips the parser and the runtime.
    if let Some((channel, ticket, record)) = launcher_arguments(&args) {
        return launch::run(channel, ticket, record);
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
    let console = Console::new(global.format, &offer::invocation(&global));
    let is_status = matches!(command, Command::Status(_));
    let code = block_on(run(command, &global, &console))
        .unwrap_or_else(|failure| console.fail(&failure, is_status));
    code.max(console.close().into()).into()
}

async fn run(command: Command, global: &Global, console: &Console) -> Result<u8> {
    match command {
        Command::Replay(args) => return replay::run(&args, console),
        Command::Completions(args) => return completions::run(&args, console),
        Command::Exec(args) => return env::exec(args, context::app(global), console).await,
        Command::Man => return completions::man(console),
        Command::Watch(ref args) if args.detach => return watch::detach(console),
        _ => {}
    }
    let app = context::app(global)?;
    let result = match command {
        Command::Restart(args) | Command::Sessions(Sessions::Restart(args)) => {
            restart::run(args, &app, global, console).await
        }
        Command::Status(args) => status::run(&args, &app, global, console).await,
        Command::Start(args) => start::start(args, &app, global, console).await,
        Command::Stop(args) => start::stop(&args, &app, console).await,
        Command::Adopt(args) => adopt::run(args, &app, console).await,
        Command::Send(args) => send::run(&args, &app, console).await,
        Command::Watch(args) => watch::run(&args, &app, global, console).await,
        Command::Env => env::show(&app, console).await,
        Command::Forget(args) => start::forget(&args, &app, console).await,
        Command::Init(args) => init::run(&args, &app, global, console),
        Command::Events(args) => events::run(&args, &app, console).await,
        Command::Doctor(args) => doctor::run(&args, &app, console).await,
        Command::ResurrectHook(args) => watch::resurrect_hook(&args, &app, console).await,
        Command::Names => completions::names(&app, console),
        Command::Replay(_) | Command::Completions(_) | Command::Exec(_) | Command::Man => Ok(0),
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

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(4).enable_all().build();
    runtime
        .map_err(|error| {
            Failure::refusal(format!("cannot start: {error}"), "check the limit on open files")
        })?
        .block_on(work)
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
