//! One plain call tells what a server is like, and attaches nothing.

use std::os::unix::net::UnixListener;

use loop_tmux::control::{Command, Error, PRIVATE_SESSION_PREFIX, Server};

use super::live::{Live, server_of};
use super::print;
use crate::support::{Sandbox, process};

fn panes() -> Option<Command> {
    Some(Command::new("list-panes").word("-a").word("-F").arg("row\t#{pane_id}\té"))
}

#[tokio::test]
async fn the_facts_are_the_servers_own() {
    let live = Live::start();
    live.tmux(&["set-option", "-g", "update-environment", "ONE TWO"]);
    live.tmux(&["set-option", "-s", "command-alias[90]", "mine=list-panes -F a=b"]);
    live.tmux(&["set-hook", "-g", "client-attached", "set-option -g @attached yes"]);
    // With no environment there is no locale and no PATH to find a tmux on.
    let look = Server::new(live.sandbox.socket()).look(panes()).await.unwrap().unwrap();
    assert!(look.lines.contains(&"row\t%0\té".into()), "{look:?}");
    let facts = look.facts;
    assert_eq!(facts.pid as u32, live.pid);
    assert_eq!(format!("tmux {}", facts.version), live.tmux(&["-V"]));
    assert!(facts.has_sessions && !facts.manual_window_size && facts.control_clients.is_empty());
    assert_eq!(facts.update_environment, ["ONE", "TWO"]);
    assert_eq!(facts.aliases.last().unwrap(), "mine");
    assert_eq!(live.tmux(&["show-options", "-gqv", "@attached"]), "");
}

#[tokio::test]
async fn a_control_client_is_listed_by_its_session() {
    let live = Live::start();
    let _connection = live.connect().await;
    let clients = live.facts().await.control_clients;
    assert!(matches!(&clients[..], [name] if name.starts_with(PRIVATE_SESSION_PREFIX)));
}

#[tokio::test]
async fn hooks_that_print_or_fail_change_nothing() {
    let live = Live::start();
    let quiet = format!("{:?}", live.facts().await);
    for hook in ["after-list-panes", "after-show-options", "after-display-message"] {
        live.sandbox.try_tmux(&["set-hook", "-g", hook, "display -p noise ; kill-pane -t %99"]);
    }
    assert!(!live.sandbox.try_tmux(&["list-panes"]).status.success());
    let look = live.server.look(panes()).await.unwrap().unwrap();
    assert!(look.lines.contains(&"noise".into()) && look.lines.contains(&"row\t%0\té".into()));
    assert_eq!(format!("{:?}", look.facts), quiet);
}

#[tokio::test]
async fn a_query_that_fails_is_an_error_and_not_an_empty_answer() {
    let live = Live::start();
    let error = live.server.look(Some(Command::new("list-panes").target("%99"))).await.unwrap_err();
    assert!(matches!(&error, Error::Refused(reason) if reason.contains("%99")), "{error}");
    assert!(matches!(live.server.call(&print("a\0b")).await, Err(Error::Nul)));
}

#[tokio::test]
async fn a_server_with_no_sessions_still_gives_its_facts() {
    let live = Live::start();
    live.tmux(&["set-option", "-s", "exit-empty", "off", ";", "kill-session", "-t", "operator"]);
    live.tmux(&["set-option", "-gw", "window-size", "manual"]);
    let look = live.server.look(panes()).await;
    if !live.sandbox.tmux_is_at_least(3, 2) {
        // It cannot expand a format without a session.
        return assert!(matches!(look, Err(Error::Refused(_))));
    }
    let facts = look.unwrap().unwrap().facts;
    assert_eq!(facts.pid as u32, live.pid);
    assert!(!facts.has_sessions && facts.manual_window_size);
}

#[tokio::test]
async fn no_socket_or_a_stale_one_is_no_server_and_none_is_started() {
    let sandbox = Sandbox::new();
    let server = server_of(&sandbox);
    assert!(server.look(panes()).await.unwrap().is_none());
    assert!(!server.socket().exists());

    sandbox.start_server();
    sandbox.crash_server();
    assert!(server.socket().exists());
    assert!(server.look(panes()).await.unwrap().is_none());
    assert_eq!(sandbox.server_pid(), None);
}

#[tokio::test]
async fn a_path_that_cannot_be_a_socket_is_an_error() {
    let sandbox = Sandbox::new();
    let server = Server::new(sandbox.write("file", "").join("socket"));
    assert!(matches!(server.look(None).await, Err(Error::Socket(..))));
}

#[tokio::test]
async fn a_listener_that_is_not_tmux_is_never_run_as_the_client() {
    let sandbox = Sandbox::new();
    let _listener = UnixListener::bind(sandbox.socket()).unwrap();
    sandbox.install_script("tmux", "echo from the PATH");
    let output = server_of(&sandbox).call(&print("a")).await.unwrap().unwrap();
    assert_eq!(output.stdout, b"from the PATH\n");
}

#[tokio::test]
async fn a_server_that_ends_during_the_look_is_no_server() {
    let sandbox = Sandbox::new();
    let _listener = UnixListener::bind(sandbox.socket()).unwrap();
    sandbox.install_script("tmux", &format!("rm {}; exit 1", sandbox.socket().display()));
    assert!(server_of(&sandbox).look(None).await.unwrap().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_server_that_does_not_answer_is_an_error() {
    let live = Live::start();
    process::signal(live.pid, process::Signal::STOP);
    assert!(matches!(live.server.look(None).await, Err(Error::Timeout(_))));
}

#[test]
fn a_server_is_shown_without_its_clients_environment() {
    let server = Server::new("/socket").client_environment(vec![("KEY".into(), "hush".into())]);
    assert_eq!(format!("{server:?}"), r#"Server { socket: "/socket", .. }"#);
}
