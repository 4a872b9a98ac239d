//! However a connection ends, nothing of it is left and the server lives on.

use std::future::poll_fn;
use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;
use std::task::Poll;
use std::time::{Duration, Instant};

use loop_tmux::control::{Command, Connect, Error, Server};
use tokio::task::spawn_blocking;

use super::live::Live;
use super::print;
use crate::support::{process, wait_for};

#[tokio::test]
async fn the_session_and_the_client_are_gone_when_close_returns() {
    let live = Live::start();
    let (connection, _frames) = live.connect().await;
    let client = connection.client().clone();
    assert!(!live.control_clients().is_empty());
    connection.close().await;
    assert_eq!(live.sessions(), "operator");
    assert_eq!(live.tmux(&["list-clients"]), "");
    live.await_no_trace();
    assert!(matches!(client.run(print("a")).await, Err(Error::Closed)));
}

#[tokio::test]
async fn a_dropped_connection_goes_even_with_output_unread() {
    let live = Live::start();
    let (connection, _frames) = live.connect().await;
    let mut replies = [(); 8].map(|()| connection.client().run(flood())).into_iter();
    replies.next().unwrap().await.unwrap();
    drop(connection);
    // This blocks the runtime, so nothing reads on.
    live.await_no_trace();
}

#[tokio::test]
async fn a_dropped_connection_goes_even_if_its_client_is_stuck() {
    let live = Live::start();
    let (connection, _frames) = live.connect().await;
    let client = live.tmux(&["list-clients", "-F", "#{client_pid}"]).parse().unwrap();
    process::signal(client, process::Signal::STOP);
    drop(connection);
    live.await_no_trace();
}

#[tokio::test]
async fn a_connect_that_is_given_up_at_any_await_leaves_nothing() {
    let mut abandoned = Vec::new();
    for polls in 1.. {
        let live = Live::start();
        let facts = live.facts().await;
        let mut connect = Box::pin(live.server.connect(&facts, Connect::default()));
        let mut left = polls;
        let connected = poll_fn(|context| {
            left -= 1;
            let poll = connect.as_mut().poll(context);
            if poll.is_ready() || left == 0 { Poll::Ready(poll.is_ready()) } else { Poll::Pending }
        })
        .await;
        drop(connect);
        abandoned.push(live);
        if connected {
            break;
        }
    }
    assert!(abandoned.len() > 2);
    // The runtime must go on running, since it is the client's task that closes the pty.
    spawn_blocking(move || abandoned.iter().for_each(Live::await_no_trace)).await.unwrap();
}

#[tokio::test]
async fn a_gate_that_runs_after_its_connect_was_given_up_touches_no_other_descriptor() {
    let live = Live::start();
    let facts = live.facts().await;
    // The gate's hook queues up behind this one.
    let late = live.sandbox.path("late");
    let hold = format!("run-shell 'until test -e {}; do sleep 0.05; done'", late.display());
    live.tmux(&["set-hook", "-g", "session-created", &hold]);
    tokio::select! {
        _ = live.server.connect(&facts, Connect::default()) => panic!("the queue was not held"),
        () = async {
            while live.sessions() == "operator" {
                tokio::task::yield_now().await;
            }
        } => {}
    }
    // These take the numbers that the gate's pipes had.
    let mut pipes = [(); 16].map(|()| io::pipe().unwrap());
    pipes.iter_mut().for_each(|(_, writer)| writer.write_all(b"mine\n").unwrap());
    live.sandbox.write(late, "");
    live.await_no_trace();
    for (reader, writer) in pipes {
        drop(writer);
        assert_eq!(io::read_to_string(reader).unwrap(), "mine\n");
    }
}

#[tokio::test]
async fn a_server_that_dies_closes_the_connection() {
    let live = Live::start();
    let (connection, _frames) = live.connect().await;
    process::signal(live.pid, process::Signal::KILL);
    assert!(matches!(connection.client().run(print("a")).await, Err(Error::Closed)));
    connection.close().await;
    wait_for("the client to end", || live.control_clients().is_empty());
}

/// Its reply is larger than a pty's buffer.
fn flood() -> Command {
    Command::new("list-keys")
}

/// Set only in the copy of this program that the next test starts in order to kill it.
const VICTIM: &str = "VICTIM_SOCKET";

#[tokio::test]
async fn a_process_killed_at_any_stage_of_connecting_leaves_nothing() {
    if let Some(socket) = std::env::var_os(VICTIM) {
        return be_the_victim(Server::new(socket)).await;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let kill = |stage: &str, delay: Duration| {
        let live = Live::start();
        let mut victim = live.sandbox.command(std::env::current_exe().unwrap());
        victim.args(["--exact", &test, "--nocapture"]).env(VICTIM, live.sandbox.socket());
        let mut victim = victim.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stages = BufReader::new(victim.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(stages.next().unwrap(), "connecting");
        let began = Instant::now();
        assert!(stage == "connecting" || stages.next().unwrap() == stage);
        let took = began.elapsed();
        std::thread::sleep(delay);
        victim.kill().unwrap();
        victim.wait().unwrap();
        (live, took)
    };
    let (connected, took) = kill("connected", Duration::ZERO);
    let midway: Vec<_> = (0..8).map(|eighth| kill("connecting", took * eighth / 8).0).collect();
    for live in midway.iter().chain([&connected]) {
        live.await_no_trace();
    }
}

async fn be_the_victim(server: Server) {
    let facts = server.look(None).await.unwrap().unwrap().facts;
    eprintln!("connecting");
    let (connection, _frames) = server.connect(&facts, Connect::default()).await.unwrap();
    let mut replies = [(); 8].map(|()| connection.client().run(flood())).into_iter();
    replies.next().unwrap().await.unwrap();
    eprintln!("connected");
    // Blocking leaves the other replies unread, which is what keeps an old client alive.
    std::thread::sleep(crate::support::PATIENCE);
}
