//! Shell completions and the man page, both made from the clap definitions.

use std::io;

use clap::{Arg, ValueHint};
use clap_complete::Shell;

use super::{
    console::{Console, clean},
    context::App,
};
use crate::{
    failure::{Failure, Result},
    observe::sessions,
};

#[derive(clap::Args)]
pub struct Args {
    /// Agents' names complete too in bash, zsh and fish
    shell: Shell,
}

/// The names are read line by line: `compgen -W` would expand them.
const BASH: &str = r#"
_loop_with_sessions() {
    _loop "$@"
    local line=${COMP_LINE:0:COMP_POINT} name
    local typed=${line##* }
    [[ $typed != -* && $line =~ \ (refresh|status|restart|start|stop|forget|send|sleep|wake|switch)\  && " VALUE_FLAGS " != *" $3 "* ]] || return 0
    COMPREPLY=()
    while IFS= read -r name; do
        # bash replaces only what follows the last colon.
        [[ $name == "$typed"* ]] && COMPREPLY+=("${name#"${typed%"${typed##*:}"}"}")
    done < <("$1" names 2>/dev/null)
}
complete -F _loop_with_sessions -o bashdefault -o default loop
"#;

const ZSH: &str = r#"
_loop_sessions() {
    local -a names=(${(f)"$(loop names 2>/dev/null)"})
    compadd -a names
}
"#;

const FISH: &str = "
complete -c loop -n '__fish_seen_subcommand_from refresh status restart start stop forget send sleep wake switch' -f -a '(loop names 2>/dev/null)'
complete -c loop -n '__fish_seen_subcommand_from restart' -l except -l work-item -x -a '(loop names 2>/dev/null)'
";

fn takes_session(arg: &Arg) -> bool {
    arg.get_value_names()
        .is_some_and(|names| names.iter().any(|name| name == "AGENT" || name == "REF"))
}

fn generate(shell: Shell, mut command: clap::Command) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "loop", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// clap has no hint for a completer of one's own, so sessions borrow the one for users.
fn with_session_hints(command: clap::Command) -> clap::Command {
    command
        .mut_args(|arg| if takes_session(&arg) { arg.value_hint(ValueHint::Username) } else { arg })
        .mut_subcommands(with_session_hints)
}

pub fn run(args: &Args, command: clap::Command, console: &Console) -> Result<u8> {
    let script = match args.shell {
        Shell::Bash => {
            let all = command
                .get_arguments()
                .chain(command.get_subcommands().flat_map(|command| command.get_arguments()));
            let valued = all.filter(|arg| arg.get_action().takes_values() && !takes_session(arg));
            let spellings = |arg: &Arg| {
                [
                    arg.get_long().map(|long| format!("--{long}")),
                    arg.get_short().map(|short| format!("-{short}")),
                ]
            };
            let flags: Vec<_> = valued.flat_map(spellings).flatten().collect();
            generate(Shell::Bash, command) + &BASH.replace("VALUE_FLAGS", &flags.join(" "))
        }
        Shell::Zsh => generate(Shell::Zsh, with_session_hints(command))
            .replace(":_users", ":_loop_sessions")
            .replacen('\n', &format!("\n{ZSH}"), 1),
        Shell::Fish => generate(Shell::Fish, command) + FISH,
        shell => generate(shell, command),
    };
    console.write_generated(script.as_bytes());
    Ok(0)
}

pub fn names(app: &App, console: &Console) -> Result<u8> {
    sessions::read(&app.site.state, &app.settings)
        .all
        .iter()
        .for_each(|session| console.print(&clean(session.name())));
    Ok(0)
}

/// One page for all the subcommands, so that it can be piped to `man`.
pub fn man(command: clap::Command, console: &Console) -> Result<u8> {
    let render = || -> io::Result<Vec<u8>> {
        let (command, mut page) = (command.disable_help_subcommand(true), Vec::new());
        let whole = clap_mangen::Man::new(command.clone());
        whole.render_title(&mut page)?;
        whole.render_name_section(&mut page)?;
        whole.render_synopsis_section(&mut page)?;
        whole.render_options_section(&mut page)?;
        for subcommand in command.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = subcommand.get_name();
            let part = clap_mangen::Man::new(
                subcommand.clone().bin_name(format!("loop {name}")).disable_help_flag(true),
            );
            let mut text = Vec::new();
            part.render_synopsis_section(&mut text)?;
            part.render_description_section(&mut text)?;
            part.render_options_section(&mut text)?;
            part.render_extra_section(&mut text)?;
            page.extend(format!(".SH \"LOOP {}\"\n", name.to_uppercase()).bytes());
            for line in String::from_utf8_lossy(&text).lines() {
                page.extend(
                    if line.starts_with(".SH") { ".PP" } else { line }.bytes().chain([b'\n']),
                );
            }
        }
        Ok(page)
    };
    console.write_generated(&render().map_err(|error| {
        Failure::fault(format!("cannot make the man page: {error}"), "use --help")
    })?);
    Ok(0)
}
