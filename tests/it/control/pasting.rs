//! A paste reaches a live pane unchanged, and never a dead one.

use loop_tmux::control::{Command, Connection, PaneId};

use super::live::Live;
use crate::support::wait_for_eq;

const BUFFER: &str = "a \"buffer\"; #{odd}";

async fn paste(connection: &Connection, text: &str, pane: PaneId, bracketed: bool) -> bool {
    let fill = Command::new("set-buffer").word("-b").arg(BUFFER).word("--").private(text);
    let paste = Command::paste_on(connection.version(), BUFFER, pane, bracketed);
    connection.client().run(fill.then(paste)).await.is_ok()
}

#[tokio::test]
async fn a_paste_arrives_unchanged_and_is_bracketed_on_request_outside_copy_mode() {
    let live = Live::start();
    let script = r"stty raw -echo; printf '\033[?2004hready'; exec cat >pasted";
    let root = live.sandbox.root().to_str().unwrap();
    live.tmux(&["respawn-pane", "-k", "-t", "%0", "-c", root, script]);
    wait_for_eq(|| live.tmux(&["capture-pane", "-p", "-t", "%0"]), "ready");

    let (connection, _frames) = live.connect().await;
    assert!(paste(&connection, "one\n\x15two", PaneId(0), false).await);
    assert!(paste(&connection, "three", PaneId(0), true).await);
    wait_for_eq(|| live.sandbox.read("pasted"), "one\n\x15two\x1b[200~three\x1b[201~");
    assert_eq!(live.tmux(&["list-buffers"]), "");

    if connection.version().pastes_through_copy_mode() {
        live.tmux(&["copy-mode", "-t", "%0"]);
        assert!(paste(&connection, "four", PaneId(0), true).await);
        wait_for_eq(|| live.sandbox.read("pasted"), "one\n\x15two\x1b[200~three\x1b[201~four");
    }
}

#[tokio::test]
async fn a_paste_into_a_dead_or_missing_pane_is_discarded_and_the_server_lives() {
    let live = Live::start();
    live.tmux(&["set-option", "-g", "remain-on-exit", "on"]);
    live.tmux(&["respawn-pane", "-k", "-t", "%0", "true"]);
    wait_for_eq(|| live.tmux(&["display-message", "-p", "-t", "%0", "#{pane_dead}"]), "1");

    let (connection, _frames) = live.connect().await;
    for pane in [PaneId(0), PaneId(99)] {
        assert!(paste(&connection, "text", pane, true).await, "{pane}");
        let buffers = connection.client().run(Command::new("list-buffers")).await.unwrap();
        assert_eq!(buffers.text(), "", "{pane}");
    }
}
