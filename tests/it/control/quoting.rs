//! An argument never becomes syntax, in real tmux.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use loop_tmux::control::Command;
use proptest::strategy::{Strategy, ValueTree};
use proptest::{collection::vec, prop_oneof, sample::select, test_runner::TestRunner};

use super::live::Live;
use crate::support::{process, seeded, wait_for, wait_for_eq};

const SYNTAX: [&str; 24] = [
    "", ";", "\\;", "\\", "~", "$HOME", "#", "#{pid}", "#[", "%if", "{", "}", "\"", "'", "\n",
    "\r", " ", "-k", "--", "A=b", "\\000", "é", "#(true)", ",",
];

/// Every byte, each piece of syntax alone, and seeded mixtures.
fn arguments() -> Vec<Vec<u8>> {
    let piece = prop_oneof![select(&SYNTAX).prop_map(Vec::from), vec(1..=255u8, 1..4)];
    let mixtures = vec(vec(piece, 1..6).prop_map(|pieces| pieces.concat()), 300);
    let mut arguments = mixtures.new_tree(&mut TestRunner::new(seeded(1))).unwrap().current();
    arguments.extend(SYNTAX.map(Vec::from));
    arguments.push((1..=255).collect());
    arguments
}

/// Has a pane write its arguments to a file, since tmux escapes what it prints itself.
fn spawn(live: &Live, arguments: &[Vec<u8>]) -> Command {
    let script = r#"printf '%s\0' "$@" >draft && mv draft arguments; exec sleep 86400"#;
    let respawn = Command::new("respawn-pane").word("-k").target("%0");
    let shell = respawn.word("-c").literal(live.sandbox.root()).word("--").word("sh").word("-c");
    let add = |command: Command, argument: &Vec<u8>| command.arg(OsStr::from_bytes(argument));
    arguments.iter().fold(shell.arg(script).word("sh"), add)
}

#[track_caller]
fn assert_arrived(live: &Live, arguments: &[Vec<u8>]) {
    let file = live.sandbox.path("arguments");
    let arrived = wait_for("the pane to write its arguments", || std::fs::read(&file).ok());
    let arrived: Vec<_> = arrived.split_inclusive(|&byte| byte == 0).collect();
    for (arrived, sent) in arrived.iter().zip(arguments) {
        assert_eq!(OsStr::from_bytes(&arrived[..arrived.len() - 1]), OsStr::from_bytes(sent));
    }
    assert_eq!(arrived.len(), arguments.len());
}

#[tokio::test]
async fn any_argument_survives_the_connection() {
    let (live, arguments) = (Live::start(), arguments());
    let (connection, _frames) = live.connect().await;
    connection.client().run(spawn(&live, &arguments)).await.unwrap();
    assert_arrived(&live, &arguments);
}

#[tokio::test]
async fn any_argument_survives_a_plain_call() {
    let (live, arguments) = (Live::start(), arguments());
    let output = live.server.call(&spawn(&live, &arguments)).await.unwrap().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_arrived(&live, &arguments);
}

#[tokio::test]
async fn a_private_value_arrives_like_any_other() {
    let live = Live::start();
    let (connection, _frames) = live.connect().await;
    let value = SYNTAX.concat();
    let respawn = Command::new("respawn-pane").word("-k").target("%0").word("-e");
    let respawn = respawn.assignment("KEY", &value).word("--").word("sleep").private("86400");
    connection.client().run(respawn).await.unwrap();
    let pid = live.tmux(&["display-message", "-p", "-t", "%0", "#{pane_pid}"]).parse().unwrap();
    wait_for_eq(|| process::environ(pid).remove("KEY"), Some(value));
}

#[tokio::test]
async fn a_literal_folder_is_not_taken_for_a_format() {
    let live = Live::start();
    let (connection, _frames) = live.connect().await;
    for name in ["#", "##", "#S", "#{pid}", "#[x]", "##[x]", "#(true)", "#,#}", "%H;"] {
        let folder = live.sandbox.path(name);
        std::fs::create_dir(&folder).unwrap();
        let respawn = Command::new("respawn-pane").word("-k").target("%0").word("-c");
        let respawn = respawn.literal(&folder).word("sleep").word("86400");
        connection.client().run(respawn).await.unwrap();
        let pid = live.tmux(&["display-message", "-p", "-t", "%0", "#{pane_pid}"]);
        wait_for_eq(|| std::fs::read_link(format!("/proc/{pid}/cwd")).ok(), Some(folder));
    }
}

#[test]
fn a_fixed_word_is_quoted_unless_it_is_plain() {
    let command = Command::new("a-1").word("").word(";").word("b c").word("@d");
    assert_eq!(command.to_string(), r#"a-1 "" "\073" "b c" "@d""#);
}
