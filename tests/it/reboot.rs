//! After a reboot each agent returns where it was, with the choices that it ran on.

use crate::support::{Agent, NEW, NEWER, World, process, wait_for};

const BASH: [&str; 3] = ["bash", "--norc", "-i"];

pub fn reboot(world: &World, agents: &[&Agent]) {
    world.kill_server();
    wait_for("the agents to end", || !agents.iter().any(|agent| process::alive(agent.pid)));
    world.rotate(NEW);
    world.boot();
}

/// An idle shell in a new tmux session, as tmux-resurrect leaves one.
pub fn restored(world: &World, session: &str, shell: &[&str]) -> String {
    let pane = world.open(session, &world.home(), shell).0;
    world.wait_for_shell(&pane, "true");
    pane
}

#[test]
fn a_restored_shell_is_taken_and_what_was_half_typed_there_is_not_run() {
    let world = World::new();
    let shells: [&[&str]; 4] =
        [&BASH, &["zsh", "-f", "-i"], &["fish", "--no-config", "-i"], &["sh", "-i"]];
    let agents = shells.map(|shell| world.adopted(shell[0], "claude"));
    reboot(&world, &agents.each_ref());
    let panes = shells.map(|shell| restored(&world, shell[0], shell));
    for pane in &panes {
        world.tmux(&[
            "send-keys",
            "-t",
            pane,
            "-l",
            &format!("; touch {}", world.text_path("ran")),
            ";",
            "send-keys",
            "-t",
            pane,
            "C-a",
        ]);
        wait_for("the text", || world.screen(pane).contains("/ran"));
    }
    let sessions = world.sessions();
    assert_eq!(
        world.ok("start --all --in-place --dry-run --format json").outcomes(),
        ["would-restart"; 4]
    );
    assert_eq!(world.starts(&agents[0]).len(), 1);
    world.ok("start --all --in-place");
    world.rotate(NEWER);
    world.restart("--stale", 0);
    assert_eq!(agents.map(|agent| world.assert_holds(&agent, NEWER).pane), panes);
    assert!(!world.path("ran").exists() && world.sessions() == sessions);
}

#[test]
fn with_no_idle_shell_there_it_gets_a_window_of_the_old_names() {
    let world = World::new();
    let [busy, gone] = ["busy", "gone"].map(|name| world.by_hand(name, "claude"));
    for agent in [&busy, &gone] {
        world.tmux(&["rename-window", "-t", &agent.pane, "my ##{api}; 鍵"]);
        world.ok(&format!("adopt {} --name {}", agent.pane, agent.name));
    }
    reboot(&world, &[&busy, &gone]);
    let occupied = world.open("busy", &world.home(), &["sleep", "600"]);
    world.ok("start --all --in-place");
    for agent in [&busy, &gone] {
        assert_eq!(
            world.show(&world.assert_holds(agent, NEW).pane, "#S:#W"),
            format!("{}:my #{{api}}; 鍵", agent.name)
        );
    }
    assert!(process::alive(occupied.1));
}

#[test]
fn a_named_pane_is_taken_only_if_it_holds_an_idle_shell() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.ok("stop mine");
    let busy = world.open("busy", &world.home(), &["sleep", "600"]).0;
    world.run(&format!("start mine --pane {busy}")).exits(2).mentions("no idle shell");
    world.run("start mine --pane %999").exits(2).mentions("no pane");
    let idle = restored(&world, "elsewhere", &BASH);
    world.ok(&format!("start mine --pane {idle}"));
    assert_eq!(world.live(&agent).pane, idle);
    assert_eq!(world.drift_of(&agent)["pane"], idle);
}

#[test]
fn choices_return_and_whatever_may_be_secret_is_only_named() {
    let world = World::new();
    world.configure("remember = ['TEAM', 'DEPLOY_KEY']");
    world.write("work/choices", format!("export AWS_PROFILE=staging TEAM=shop DEPLOY_KEY=short HTTPS_PROXY=http://me:{NEWER}@proxy"));
    let agent = world.adopted("mine", ". ./choices; claude");
    std::fs::remove_file(world.path("work/choices")).unwrap();
    reboot(&world, &[&agent]);
    world.ok("start --all").mentions("lost DEPLOY_KEY, HTTPS_PROXY,");
    let live = world.live(&agent);
    assert_eq!(["AWS_PROFILE", "TEAM"].map(|name| live.var(name).unwrap()), ["staging", "shop"]);
    world.assert_no_leak(&[NEWER]);
}
