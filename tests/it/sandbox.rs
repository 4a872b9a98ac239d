//! The sandbox keeps a test away from the machine that runs it.

use crate::support::{Sandbox, process, wait_for};

#[test]
fn a_command_sees_only_the_sandboxes_environment() {
    let sandbox = Sandbox::new();
    let output = sandbox.command("env").output().unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    let names: Vec<_> = listing.lines().map(|line| line.split('=').next().unwrap()).collect();
    assert_eq!(names, ["HOME", "LANG", "PATH", "SHELL", "TMPDIR", "TMUX_TMPDIR"]);
}

#[test]
fn dropping_a_sandbox_ends_its_processes_and_removes_its_folder() {
    let sandbox = Sandbox::new();
    let server = sandbox.start_server();
    assert_eq!(sandbox.server_pid(), Some(server));
    sandbox.tmux(&["new-window", "setsid -f sh -c 'echo $$ >detached; exec sleep 600'; sleep 600"]);
    let detached = wait_for("a daemon", || sandbox.read("detached").trim().parse().ok());
    let root = sandbox.root().to_owned();
    drop(sandbox);
    assert!(!process::alive(server) && !process::alive(detached) && !root.exists());
}

#[test]
fn a_sandbox_whose_socket_the_test_holds_claims_no_process_of_another() {
    let (other, sandbox) = (Sandbox::new(), Sandbox::new());
    let mut bystander = other.command("sleep").arg("600").spawn().unwrap();
    let _listener = std::os::unix::net::UnixListener::bind(sandbox.socket()).unwrap();
    assert!(!sandbox.processes().contains(&bystander.id()));
    drop(other);
    bystander.wait().unwrap();
}
