//! Files, commands and named pipes, and the limits on them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use loop_tmux::env::{MAX_SOURCE, Reason, Source, SourceError};
use tokio::time::Instant;

use super::exposed;
use crate::support::Sandbox;

fn command(script: &str, cwd: &Path) -> Source {
    Source::Command { script: script.into(), cwd: cwd.into() }
}

fn named_pipe(sandbox: &Sandbox) -> PathBuf {
    assert!(sandbox.command("mkfifo").arg("pipe").status().unwrap().success());
    sandbox.path("pipe")
}

#[tokio::test]
async fn later_files_win_and_each_warning_names_its_file() {
    let sandbox = Sandbox::new();
    let files = vec![sandbox.write("a", "A=1\nB=1\n"), sandbox.write("b", "B=2\noops\n")];
    let source = Source::Files(files.clone());
    let declared = source.read().await.unwrap();
    assert_eq!(exposed(&declared.values), [("A", "1"), ("B", "2")].into());
    let [warning] = &declared.warnings[..] else { panic!("{declared:?}") };
    assert_eq!((warning.file.as_ref(), warning.line), (Some(&files[1]), 2));
    assert_eq!(source.to_string(), format!("{} + {}", files[0].display(), files[1].display()));
    assert_eq!(source.files(), files);
    assert!(!source.is_on_demand());
}

#[tokio::test]
async fn a_source_is_read_afresh_and_an_empty_one_is_no_error() {
    let sandbox = Sandbox::new();
    let source = Source::Files(vec![sandbox.write("a", "A=1")]);
    assert!(!source.read().await.unwrap().values.is_empty());
    sandbox.write("a", "");
    assert!(source.read().await.unwrap().values.is_empty());
}

#[tokio::test]
async fn one_missing_or_bad_file_fails_the_whole_source() {
    let sandbox = Sandbox::new();
    let after_a_good_one = |file| Source::Files(vec![sandbox.write("good", "A=1"), file]);
    for file in [sandbox.path("missing"), sandbox.home()] {
        let error = after_a_good_one(file.clone()).read().await.unwrap_err();
        assert!(error.to_string().starts_with(&format!("cannot read {}: ", file.display())));
    }
    let bad = sandbox.write("bad", "\nA='oops");
    let error = after_a_good_one(bad.clone()).read().await.unwrap_err();
    let SourceError::Invalid { diagnostic, .. } = error else { panic!("{error}") };
    assert_eq!((diagnostic.file, diagnostic.line), (Some(bad), 2));
}

#[tokio::test]
async fn the_size_limit_is_one_mebibyte_over_all_files() {
    let sandbox = Sandbox::new();
    let half = sandbox.write("half", "#".repeat(1 << 19));
    let mut files = vec![half.clone(), half];
    assert!(Source::Files(files.clone()).read().await.is_ok());
    files.push(sandbox.write("straw", "\n"));
    let error = Source::Files(files).read().await.unwrap_err();
    assert!(matches!(error, SourceError::TooLarge { what } if what.ends_with("straw")));
}

#[tokio::test]
async fn an_endless_source_is_refused_rather_than_read() {
    let sandbox = Sandbox::new();
    for source in [Source::Files(vec!["/dev/zero".into()]), command("yes", sandbox.root())] {
        assert!(matches!(source.read().await, Err(SourceError::TooLarge { .. })), "{source}");
    }
}

#[tokio::test]
async fn a_command_runs_in_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("vault", "A=1\n");
    let source = command("cat vault; echo B=2", sandbox.root());
    assert_eq!(exposed(&source.read().await.unwrap().values), [("A", "1"), ("B", "2")].into());
    assert!(source.is_on_demand() && source.files().is_empty());
}

#[tokio::test]
async fn what_a_failing_command_printed_is_not_used() {
    let sandbox = Sandbox::new();
    sandbox.write("largest", "#".repeat(MAX_SOURCE));
    for script in ["echo A=1; exit 3", "cat largest; exit 3"] {
        let error = command(script, sandbox.root()).read().await.unwrap_err();
        assert!(matches!(error, SourceError::Failed { status, .. } if status.code() == Some(3)));
    }
}

#[tokio::test]
async fn a_commands_output_follows_the_grammar() {
    let error = command(r#"echo "A='oops""#, Sandbox::new().root()).read().await.unwrap_err();
    let SourceError::Invalid { diagnostic, .. } = error else { panic!("{error}") };
    assert_eq!(diagnostic.reason, Reason::UnclosedQuote);
}

#[test]
fn a_command_is_named_by_its_program_alone() {
    let table = [
        ("op inject --password hunter2", "op"),
        ("KEY='a hunter2' sops -d file", "sops"),
        ("KEY=$(echo hunter2) sops", "sh"),
        ("KEY=`echo hunter2` sops", "sh"),
        ("'hunter2", "sh"),
    ];
    for (script, program) in table {
        let source = command(script, Path::new("/"));
        assert_eq!(source.to_string(), format!("the command `{program} ...`"));
    }
}

#[tokio::test]
async fn a_named_pipe_is_read_once_its_writer_comes() {
    let sandbox = Sandbox::new();
    let source = Source::Files(vec![named_pipe(&sandbox)]);
    assert!(source.is_on_demand());
    // The read is polled first, so it finds a pipe with no writer.
    let write = async { sandbox.command("sh").args(["-c", "echo A=1 >pipe"]).spawn().unwrap() };
    let (declared, mut writer) = tokio::join!(biased; source.read(), write);
    assert_eq!(exposed(&declared.unwrap().values), [("A", "1")].into());
    assert!(writer.wait().unwrap().success());
}

#[tokio::test(start_paused = true)]
async fn a_silent_pipe_or_command_gets_thirty_seconds() {
    let sandbox = Sandbox::new();
    for source in
        [Source::Files(vec![named_pipe(&sandbox)]), command("exec sleep 99", sandbox.root())]
    {
        let began = Instant::now();
        assert!(matches!(source.read().await, Err(SourceError::Timeout { .. })), "{source}");
        assert_eq!(began.elapsed(), Duration::from_secs(30));
    }
    crate::support::wait_for("the command to be ended", || sandbox.processes().is_empty());
}
