//! Where cargo put the programs under test.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::SystemTime;

/// The top of the source tree.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// `target/debug` or `target/release`: tests, benches and examples all run from one level below.
fn profile_folder() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

pub fn loop_program() -> PathBuf {
    option_env!("CARGO_BIN_EXE_loop").map_or_else(|| profile_folder().join("loop"), PathBuf::from)
}

/// The program in `fixtures/NAME`. `cargo test --test it` and `cargo bench` build no examples, so
/// one that is missing or older than its source is built here.
pub fn fixture_program(name: &str) -> PathBuf {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = BUILDING.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let program = profile_folder().join("examples").join(name);
    let modified = |path: &Path| -> Option<SystemTime> { path.metadata().ok()?.modified().ok() };
    let mut sources = checkout().join("fixtures").join(name).read_dir().unwrap().flatten();
    if sources.any(|source| modified(&source.path()) > modified(&program)) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(checkout()).args(["build", "--quiet", "--example", name]);
        cargo.args(profile_folder().ends_with("release").then_some("--release"));
        assert!(cargo.status().unwrap().success(), "the example {name} could not be built");
    }
    program
}
