//! Command lines: which word is the program, and what stands before it.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{
        Read, {self},
    },
    ops::Deref,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

/// Stands in shell code for a command whose words follow the code.
pub(super) const PASS_ON: &str = r#""$0" "$@""#;
const SHELLS: [&str; 13] = [
    "sh", "bash", "zsh", "fish", "dash", "ash", "ksh", "mksh", "tcsh", "csh", "nu", "elvish",
    "yash",
];

/// A word of a command. It may hold a value, so like a `Secret` it cannot be printed or serialised.
#[derive(Clone, PartialEq, Eq)]
pub struct Word(OsString);

/// A command, split where the agent's own arguments begin.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CommandLine {
    /// Any wrapper or interpreter, and the program.
    pub head: Vec<Word>,
    pub args: Vec<Word>,
}

impl CommandLine {
    /// `program` is the index of the last word of the head.
    pub fn split(argv: &[OsString], program: usize) -> Self {
        let mut words = argv.iter().map(Word::new);
        Self { head: words.by_ref().take(program + 1).collect(), args: words.collect() }
    }

    /// A process that is one of `programs`, run directly or by an interpreter.
    pub fn of_process(argv: &[OsString], programs: &[String]) -> Option<Self> {
        // A launcher may run Node under the name that was typed. The words up to the script are Node's.
        let script = argv
            .iter()
            .skip(1)
            .position(|word| !word.as_bytes().starts_with(b"-"))
            .map(|at| at + 1);
        let is_own_script = |at: &usize| {
            argv[*at].as_bytes().ends_with(b"/index.js") && is_one_of(&argv[*at], programs)
        };
        if let Some(script) = script
            .filter(is_own_script)
            .filter(|_| script_position(argv).is_none() && base_name(&argv[0]).ends_with("agent"))
        {
            return Some(Self {
                head: vec![Word::new(&argv[0])],
                args: Self::split(argv, script).args,
            });
        }
        let program = if is_one_of(argv.first()?, programs) { 0 } else { script_position(argv)? };
        is_one_of(&argv[program], programs).then(|| Self::split(argv, program))
    }

    /// A program that is not known by its name, run directly or by an interpreter.
    pub fn of_unknown(argv: &[OsString]) -> Self {
        Self::split(argv, script_position(argv).unwrap_or(0))
    }

    /// A typed command that runs one of `programs`, perhaps through a wrapper.
    pub fn of_command(argv: &[OsString], programs: &[String]) -> Option<Self> {
        if let Some(line) = Self::of_process(argv, programs) {
            return Some(line);
        }
        // Not `CONFIG=~/.config/claude`, and not a folder or a log of that name.
        let is_program = |word: &OsString| {
            let is_runnable = || {
                Path::new(word)
                    .metadata()
                    .is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
            };
            is_one_of(word, programs) && (!word.as_bytes().contains(&b'/') || is_runnable())
        };
        // In `sandbox --profile claude claude`, the second is the program.
        let first = argv.iter().position(is_program)?;
        let repeats = argv[first + 1..].iter().take_while(|word| is_program(word)).count();
        (!is_shell_code(argv, first)).then(|| Self::split(argv, first + repeats))
    }

    /// This command as part of a wrapper's, if that ends with its program and arguments and so
    /// can be run again with other ones.
    pub fn within(&self, wrapper: &[OsString], programs: &[String]) -> Option<Self> {
        let program = wrapper.len().checked_sub(self.args.len() + 1)?;
        let line = Self::split(wrapper, program);
        let is_program = is_one_of(&wrapper[program], programs) && !is_shell_code(wrapper, program);
        (line.args == self.args && is_program).then_some(line)
    }

    /// Whether words put after this head would reach the agent, where it was given none to show
    /// that. `sops exec-env FILE claude` and `sg GROUP claude` take the agent as shell code.
    pub fn takes_words(&self, find: impl Fn(&OsStr) -> Option<PathBuf>) -> bool {
        const PASS_WORDS_ON: &str = "asdf bunx bwrap chrt direnv doas dotenv env firejail ionice
            mise nice nohup npx pipenv pixi poetry setpriv setsid stdbuf sudo systemd-run taskset
            time timeout unshare uv";
        let [before @ .., _] = &self.head[..] else { return false };
        let is_known =
            |word: &Word| PASS_WORDS_ON.split_whitespace().any(|name| name == base_name(word));
        let is_own_code = |word: &Word| word.to_string_lossy().contains(PASS_ON);
        let head: Vec<_> = self.head.iter().map(OsString::from).collect();
        let passes_its_own = || {
            let file = File::open(find(&head[script_position(&head).unwrap_or(0)])?).ok()?;
            Some(io::read_to_string(file.take(1 << 16)).ok()?.contains("$@"))
        };
        before.last().is_some_and(|word| **word == *"--")
            || before.first().is_some_and(is_known)
            || before.iter().any(is_own_code)
            || passes_its_own() == Some(true)
    }

    /// A head without the shell code that only passes it on, and runs what followed it.
    pub fn without_own_code(head: &[Word]) -> &[Word] {
        match head {
            [_, _, code, rest @ ..] if code.as_bytes().starts_with(PASS_ON.as_bytes()) => rest,
            head => head,
        }
    }

    pub fn argv(&self) -> Vec<OsString> {
        self.words().map(OsString::from).collect()
    }

    pub fn words(&self) -> impl Iterator<Item = &OsStr> {
        self.head.iter().chain(&self.args).map(Word::deref)
    }
}

/// Where the file is that an interpreter or a shell runs.
fn script_position(argv: &[OsString]) -> Option<usize> {
    let language =
        base_name(argv.first()?).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let take_a_value: &[&str] = match language {
        "node" | "nodejs" | "bun" => &["-r", "--require", "--import", "--loader", "--env-file"],
        "python" => &["-W", "-X"],
        "deno" | "perl" | "ruby" => &["-I"],
        shell if SHELLS.contains(&shell) => &["-o", "-O"],
        _ => return None,
    };
    let mut words = argv.iter().enumerate().skip(1);
    loop {
        let (position, word) = words.next()?;
        if !word.as_bytes().starts_with(b"-") {
            return Some(position);
        } else if is_short_flag_with(word, b'c') || word == "-e" {
            // What follows is code, not a file.
            return None;
        } else if take_a_value.iter().any(|flag| word == flag) {
            words.next();
        }
    }
}

/// Whether a word is handed to a shell whole, as in `bash -lc claude` or `flock FILE -c claude`.
/// Words after it would never reach the agent.
fn is_shell_code(argv: &[OsString], position: usize) -> bool {
    let mut flags =
        argv[..position].iter().rev().take_while(|word| word.as_bytes().starts_with(b"-"));
    flags.any(|flag| is_short_flag_with(flag, b'c') || flag == "--command" || flag == "--run")
}

pub(super) fn is_one_of(word: &OsStr, programs: &[String]) -> bool {
    let name = base_name(word);
    // nix hides the real program beside its wrapper.
    let name = name
        .strip_prefix('.')
        .and_then(|name| name.trim_end_matches('_').strip_suffix("-wrapped"))
        .unwrap_or(name);
    let stem = [".js", ".mjs", ".cjs", ".exe"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name);
    let is = |program: &String| {
        if program.contains('/') {
            word.to_string_lossy().contains(program)
        } else {
            stem == program
        }
    };
    programs.iter().any(is)
}

fn is_short_flag_with(word: &OsStr, letter: u8) -> bool {
    matches!(word.as_bytes(), [b'-', letters @ ..] if letters.contains(&letter) && letters.iter().all(u8::is_ascii_alphabetic))
}

/// The file name of a program. A login shell's has a dash before it.
pub fn base_name(word: &OsStr) -> &str {
    Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default().trim_start_matches('-')
}

/// Whether this is a shell that reads commands from its terminal, rather than a script or `-c`.
pub fn is_interactive_shell(argv: &[OsString]) -> bool {
    const TAKE_A_VALUE: [&str; 8] =
        ["--rcfile", "--init-file", "--init-command", "-C", "-o", "+o", "-O", "+O"];
    let mut words = argv.iter();
    if !words.next().is_some_and(|program| SHELLS.contains(&base_name(program))) {
        return false;
    }
    while let Some(word) = words.next() {
        if TAKE_A_VALUE.iter().any(|flag| word == flag) {
            words.next();
        } else if is_short_flag_with(word, b'c') || !matches!(word.as_bytes(), [b'-' | b'+', ..]) {
            return false;
        }
    }
    true
}

/// The hidden subcommand that panes run. They keep it as their start command, so its arguments never
/// change.
pub const LAUNCH: &str = "launch";

/// The channel, ticket and record of a launcher's command line.
pub fn launcher_arguments(argv: &[OsString]) -> Option<(&OsStr, &OsStr, &Path)> {
    let [_, subcommand, channel, ticket, record] = argv else { return None };
    (subcommand == LAUNCH).then_some((channel, ticket, record.as_ref()))
}

/// The hidden subcommands of a sleeping agent's placeholder, and of the process that this starts at a key.
pub const ASLEEP: &str = "asleep";
pub const WAKING: &str = "waking";

/// The record and the socket of a command line with one of those.
pub fn sleeper_arguments<'a>(argv: &'a [OsString], wanted: &str) -> Option<(&'a Path, &'a Path)> {
    let [_, subcommand, record, socket] = argv else { return None };
    (subcommand == wanted).then_some((record.as_ref(), socket.as_ref()))
}

/// The code of `sh -c CODE`, or of any other shell's.
pub fn shell_code(argv: &[OsString]) -> Option<&OsStr> {
    let flag = argv.iter().position(|word| is_short_flag_with(word, b'c'))?;
    SHELLS.contains(&base_name(&argv[0])).then(|| argv.get(flag + 1).map(|code| &**code))?
}

/// The words of a shell command that does nothing but run one program.
pub fn simple_words(script: &OsStr) -> Option<Vec<OsString>> {
    let script = script.as_bytes();
    if script.iter().any(|byte| b";&|<>()`\n".contains(byte)) {
        return None;
    }
    Some(shlex::bytes::split(script)?.into_iter().map(OsString::from_vec).collect())
}

impl Word {
    pub fn new(word: impl AsRef<OsStr>) -> Self {
        Self(word.as_ref().to_owned())
    }

    pub fn as_path(&self) -> &Path {
        self.0.as_ref()
    }
}

impl Deref for Word {
    type Target = OsStr;

    fn deref(&self) -> &OsStr {
        &self.0
    }
}

impl AsRef<OsStr> for Word {
    fn as_ref(&self) -> &OsStr {
        &self.0
    }
}

#[cfg(test)]
mod cannot_leak {
    use std::fmt::{Debug, Display};

    use serde::Serialize;
    use static_assertions::assert_not_impl_any;

    assert_not_impl_any!(super::Word: Debug, Display, Serialize);
    assert_not_impl_any!(super::CommandLine: Debug, Display, Serialize);
    assert_not_impl_any!(crate::argv::Arguments: Debug, Display, Serialize);
}
