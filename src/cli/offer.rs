//! The commands that `loop` offers. Each can be pasted, and does what is said of it.

use std::path::Path;

use super::global::Global;
use crate::argv::quote;

/// `loop`, with the flags that pick the same server and config.
pub fn invocation(global: &Global) -> String {
    let flags = [
        ("-S", &global.socket),
        ("-L", &global.socket_name),
        ("-c", &global.config),
        ("--registry-dir", &global.registry_dir),
    ];
    let given = flags
        .into_iter()
        .filter_map(|(flag, path)| Some(format!(" {flag} {}", quote(path.as_ref()?))));
    given.fold("loop".into(), |line, flag| line + &flag)
}

/// The flags that give the same source, each after a space. `None` where they cannot be shown.
pub fn source_flags(global: &Global) -> Option<String> {
    // A command may hold a password, so it is shown only if it names nothing but switches and files.
    let is_harmless = |script: &str| {
        let is_switch = |word: &str| word.starts_with('-') && word.len() == 2;
        let mut words = script.split(' ');
        words.next().is_some_and(|program| !program.contains('='))
            && words.all(|word| is_switch(word) || Path::new(word).exists())
    };
    match &global.env_command {
        _ if global.from_shell => Some(" --from-shell".into()),
        Some(script) => is_harmless(script).then(|| format!(" --env-command {}", quote(script))),
        None if global
            .env_file
            .iter()
            .any(|file| file.starts_with("/dev") || file.starts_with("/proc")) =>
        {
            None
        }
        None => Some(
            global.env_file.iter().map(|file| format!(" --env-file {}", quote(file))).collect(),
        ),
    }
}

/// Makes commands that need this run's source, from its [`source_flags`].
pub struct Offers(pub Option<String>);

impl Offers {
    pub fn of(global: &Global) -> Self {
        Self(source_flags(global))
    }

    pub fn has_source(&self) -> bool {
        self.0.as_deref() != Some("")
    }

    /// The console adds the server and the config.
    pub fn with_source(&self, arguments: &str) -> String {
        match &self.0 {
            Some(flags) => format!("`loop {arguments}{flags}`"),
            None => format!("loop's {arguments}, with the same source flag as now"),
        }
    }
}
