//! `init`: shell code that starts each known agent on the source's current values.

use super::{console::Console, context::App, global::Global};
use crate::{
    argv::quote,
    env::Source,
    failure::{Failure, Result},
    store::is_session_name,
};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will run the code
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// A function of the user's own is left as it is, and an agent still starts if `loop` has gone.
const POSIX: &str = r#"typeset -f NAME >/dev/null || function NAME {
    if command -v loop >/dev/null; then command LOOP -- NAME "$@"; else command NAME "$@"; fi
}
"#;

const FISH: &str = "functions -q NAME; or function NAME
    if command -q loop; command LOOP -- NAME $argv; else; command NAME $argv; end
end
";

pub fn run(args: &Args, app: &App, global: &Global, console: &Console) -> Result<u8> {
    let settings = &app.settings;
    if global.from_shell {
        return Err(Failure::refusal("a new shell has its own keys already", "drop --from-shell"));
    } else if matches!(settings.given_source, Some(Source::Command { .. })) {
        return Err(Failure::refusal(
            "an --env-command may hold a password, so it is not written into shell code",
            "set env_command in the config instead",
        ));
    }
    // The code runs in other folders, so each path is whole.
    let config = global.config.iter().map(|path| ("--config", settings.caller.cwd.join(path)));
    let files = settings
        .given_source
        .iter()
        .flat_map(Source::files)
        .map(|file| ("--env-file", file.clone()));
    let exec = config.chain(files).fold("loop exec --anyway".to_owned(), |line, (flag, path)| {
        format!("{line} {flag} {}", quote(path))
    });
    let template = if let Shell::Fish = args.shell { FISH } else { POSIX };
    let names = settings.harnesses.all().iter().filter_map(|harness| harness.programs.first());
    for name in names.filter(|name| is_session_name(name)) {
        let pieces: Vec<_> =
            template.split("LOOP").map(|piece| piece.replace("NAME", name)).collect();
        console.write_generated(pieces.join(&exec).as_bytes());
    }
    Ok(0)
}
