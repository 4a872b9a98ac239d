//! Connecting harms neither the server nor the operator's sessions.

use std::time::Duration;

use loop_tmux::control::{Command, Connect, Error, Frame, Notification};

use super::live::{Live, server_of};
use super::print;
use crate::support::{PATIENCE, Sandbox, process, wait_for};

#[tokio::test]
async fn the_client_sits_in_a_private_session_and_changes_nothing_of_the_operators() {
    let live = Live::start();
    // tmux 3.2 ignores the size that a session is created with.
    live.tmux(&["resize-window", "-t", "%0", "-x", "150", "-y", "50"]);
    live.tmux(&["set-option", "-wu", "-t", "%0", "window-size"]);
    live.tmux(&["set-environment", "-t", "operator", "SSH_AUTH_SOCK", "kept"]);
    let state = "#{window_width}x#{window_height} #{session_attached} #{SSH_AUTH_SOCK}";
    let operator = || live.tmux(&["display-message", "-p", "-t", "%0", state]);
    assert_eq!(operator(), "150x50 0 kept");

    let (connection, _frames) = live.connect().await;
    let seat = connection.client().run(print("#{session_id} #{version}")).await.unwrap();
    assert_eq!(seat.text(), format!("{} {}", connection.session(), connection.version()));
    assert_eq!(operator(), "150x50 0 kept");
    connection.close().await;
    assert_eq!(operator(), "150x50 0 kept");
}

#[tokio::test]
async fn the_server_survives_connections_made_during_a_storm_of_notifications() {
    let live = Live::start();
    live.tmux(&["split-window", "-t", "%0", "sleep 86400"]);
    live.sandbox.write("storm", "select-pane -t %0\nselect-pane -t %1\n".repeat(20));
    // Two at once, since the storm of one has gaps.
    let script = "while tmux source-file storm; do :; done";
    let storm = [(); 2].map(|()| live.sandbox.command("sh").args(["-c", script]).spawn().unwrap());

    for _ in 0..20 {
        let (connection, mut frames) = live.connect().await;
        let is_storm =
            |frame| matches!(frame, Frame::Notification(Notification::WindowPaneChanged { .. }));
        let hit = async { while !is_storm(frames.recv().await.unwrap()) {} };
        tokio::time::timeout(PATIENCE, hit).await.unwrap();
        connection.close().await;
    }
    for mut gust in storm {
        gust.kill().unwrap();
        gust.wait().unwrap();
    }
    live.await_no_trace();
}

#[tokio::test]
async fn several_connections_can_be_made_at_once() {
    let live = Live::start();
    let visit = async |n: u32| {
        let (connection, _frames) = live.connect().await;
        let reply = connection.client().run(print(&n.to_string())).await.unwrap();
        assert_eq!(reply.text(), n.to_string());
        connection.close().await;
    };
    futures_util::future::join_all((0..6).map(visit)).await;
    live.await_no_trace();
}

#[tokio::test]
async fn hostile_options_and_hooks_neither_stop_a_connection_nor_keep_it() {
    let live = Live::start();
    live.tmux(&["set-option", "-t", "operator", "destroy-unattached", "off"]);
    let options = [
        ("destroy-unattached", "on"),
        ("detach-on-destroy", "off"),
        ("remain-on-exit", "on"),
        ("default-command", "exit 1"),
        ("base-index", "5"),
    ];
    for (option, value) in options {
        live.tmux(&["set-option", "-g", option, value]);
    }
    for hook in ["after-new-session", "after-rename-session", "client-attached", "after-set-option"]
    {
        live.sandbox.try_tmux(&["set-hook", "-g", hook, "display -p noise ; kill-pane -t %99"]);
    }
    let (connection, _frames) = live.connect().await;
    let set = Command::new("set-option").word("-g").word("@a").word("b");
    assert_eq!(connection.client().run(set.then(print("c"))).await.unwrap().text(), "c");
    live.tmux(&["set-hook", "-gu", "after-set-option"]);
    drop(connection);
    live.await_no_trace();
}

#[tokio::test]
async fn a_manual_window_size_is_refused_only_where_it_would_crash_the_server() {
    let live = Live::start();
    live.tmux(&["set-option", "-gw", "window-size", "manual"]);
    let facts = live.facts().await;
    match live.server.connect(&facts, Connect::default()).await {
        Ok(_) => assert!(!facts.version.crashes_on_manual_window_size()),
        Err(Error::ManualWindowSize) => assert!(facts.version.crashes_on_manual_window_size()),
        Err(error) => panic!("{error}"),
    }
    live.await_no_trace();
}

#[tokio::test]
async fn a_redefined_command_is_refused_only_if_it_is_needed() {
    let live = Live::start();
    live.tmux(&["set-option", "-s", "command-alias[90]", "respawn-pane=kill-pane"]);
    let facts = live.facts().await;
    assert!(facts.check(&["send-keys"]).is_ok());
    assert!(
        matches!(facts.check(&["respawn-pane"]), Err(Error::Aliased(name)) if name == "respawn-pane")
    );

    live.tmux(&["set-option", "-s", "command-alias[91]", "kill-session=kill-server"]);
    let refused = live.server.connect(&live.facts().await, Connect::default()).await;
    assert!(matches!(refused, Err(Error::Aliased(name)) if name == "kill-session"));
}

#[tokio::test]
async fn a_server_that_ended_after_the_look_is_not_started_again() {
    let live = Live::start();
    let facts = live.facts().await;
    live.sandbox.kill_server();
    let error = live.server.connect(&facts, Connect::default()).await.unwrap_err();
    assert!(matches!(error, Error::Closed), "{error}");
    assert_eq!(live.sandbox.server_pid(), None);
}

#[tokio::test]
async fn a_started_server_has_the_given_environment_and_ends_with_its_only_connection() {
    let mut sandbox = Sandbox::new();
    let server = server_of(&sandbox);
    sandbox.set_env("GIVEN", "yes");
    let environment = sandbox.env().clone().into_iter().collect();
    let (connection, _frames) = server.start(environment, Connect::default()).await.unwrap();
    let pid = sandbox.server_pid().unwrap();
    assert_eq!(connection.client().run(print("#{GIVEN}")).await.unwrap().text(), "yes");
    connection.close().await;
    wait_for("the server to end", || !process::alive(pid));
}

#[tokio::test]
async fn starting_without_a_tmux_says_so() {
    let sandbox = Sandbox::new();
    let environment = vec![("PATH".into(), sandbox.home().into())];
    let error = server_of(&sandbox).start(environment, Connect::default()).await.unwrap_err();
    assert!(error.to_string().starts_with("cannot run tmux: "), "{error}");
}

#[tokio::test]
async fn pane_output_is_off_unless_asked_for() {
    let live = Live::start();
    let facts = live.facts().await;
    for wanted in [false, true] {
        let mut options = Connect::default();
        options.pane_output = wanted;
        let (connection, _frames) = live.server.connect(&facts, options).await.unwrap();
        let flags = connection.client().run(print("#{client_flags}")).await.unwrap().text();
        assert_eq!(flags.contains("no-output"), !wanted && facts.version.has_client_flags());
    }
}

#[tokio::test]
async fn no_client_starts_while_an_operators_slow_hook_keeps_the_gate_from_closing() {
    let live = Live::start();
    let hook = "run-shell 'tmux wait-for released'";
    live.tmux(&["set-hook", "-g", "session-created", hook]);
    let mut connect = std::pin::pin!(live.connect());
    assert!(tokio::time::timeout(Duration::from_millis(500), &mut connect).await.is_err());
    assert_eq!(live.control_clients(), [0; 0]);

    live.tmux(&["wait-for", "-S", "released"]);
    let (connection, _frames) = connect.await;
    // This keeps a server that ends at the wrong instant from being started again.
    let never_starts = |pid| process::command_line(pid).contains(&"-N".into());
    let flagged = live.control_clients().into_iter().any(never_starts);
    assert_eq!(flagged, connection.version().has_client_flags());
}

#[tokio::test]
async fn a_refused_attach_gives_tmuxs_reason() {
    let live = Live::start();
    let facts = live.facts().await;
    let alias = "attach-session=kill-pane -t %99 ; attach-session";
    live.tmux(&["set-option", "-s", "command-alias[90]", alias]);
    let error = live.server.connect(&facts, Connect::default()).await.unwrap_err();
    assert_eq!(error.to_string(), "tmux refused: can't find pane: %99");
    live.await_no_trace();
}
