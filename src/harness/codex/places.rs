//! Where a Codex keeps its files, and where it works.

use std::path::{Path, PathBuf};

use crate::{argv::Arguments, env::Environment, harness::files::home_folder};

pub fn home(env: &Environment, cwd: &Path) -> PathBuf {
    home_folder(env, cwd, "CODEX_HOME", ".codex")
}

/// The folder that its conversations record.
pub fn workspace(cwd: &Path, arguments: &Arguments) -> PathBuf {
    let chosen =
        arguments.value(&["-C", "--cd"]).and_then(|folder| cwd.join(folder).canonicalize().ok());
    chosen.unwrap_or_else(|| cwd.to_owned())
}
