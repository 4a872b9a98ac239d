//! However an agent was started, it returns that way and on its conversation.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use crate::support::{Agent, NEW, NEWER, World, process, wait_for};

/// An agent that tmux starts through its default shell.
fn as_pane(world: &World, code: &str) -> Agent {
    world.agent_in("mine", &world.open("mine", world.root(), &[code]).0)
}

/// Takes the stand-in off the PATH.
fn move_program(world: &World, folder: &str, name: &str) -> PathBuf {
    let path = world.folder(folder).join(name);
    fs::rename(world.bin().join("claude"), &path).unwrap();
    path
}

#[test]
fn shell_code_keeps_its_effects_and_its_end_and_does_not_run_its_beginning_again() {
    let world = World::new();
    let agent = as_pane(
        &world,
        "echo ran >>count; cd work && export MINE=1 && claude --model opus 'first task' || claude; exec bash --norc",
    );
    for token in [NEW, NEWER] {
        world.rotate(token);
        world.restart("--stale --adopt", 0).gives(&agent, "restarted");
        let live = world.assert_holds(&agent, token);
        assert!(live.has_args(&["--model", "opus"]) && live.start.prompt.is_none());
        assert_eq!(
            (live.var("MINE").as_deref(), live.start.cwd),
            (Some("1"), world.text_path("work"))
        );
    }
    world.tell(&agent, "/exit");
    world.wait_for_shell(&agent.pane, "true");
    assert_eq!(world.read("count"), "ran\n");
}

#[test]
fn an_agent_with_no_arguments_in_shell_code_is_restarted() {
    let world = World::new();
    let agent = as_pane(&world, "claude; exec bash --norc");
    for token in [NEW, NEWER] {
        world.rotate(token);
        world.restart("--stale --adopt", 0).gives(&agent, "restarted");
        assert!(world.assert_holds(&agent, token).start.resumed);
    }
}

#[test]
fn a_loop_around_an_agent_is_left_running() {
    let world = World::new();
    let agent = as_pane(&world, "while true; do claude; done");
    world.restart("--all --adopt", 0).skips(&agent, "wrapped");
}

#[test]
fn npx_is_run_again_though_it_overwrites_its_command_line() {
    let world = World::new();
    let program = move_program(&world, "work/node_modules/.bin", "claude");
    // As npm does: one word for a command line, its own flags as variables, and the agent as a child.
    let npx = format!(
        "echo \"$@\" >>{log}; while [ \"${{1#-}}\" != \"$1\" ]; do shift; done; shift; export npm_config_yes=true\n\
         printf '%s ' {program} \"$@\" >run; echo '; exit' >>run; exec bash -c 'exec -a \"npm exec @acme/agent $*\" bash run' - \"$@\"",
        log = world.text_path("npx.log"),
        program = program.display(),
    );
    world.install_script("npx", &npx);
    let agent = world.adopted("mine", "npx -y @acme/agent --model opus");
    world.rotate(NEW);
    world.restart("--stale", 0);
    assert!(world.assert_holds(&agent, NEW).has_args(&["--model", "opus"]));
    assert!(world.read("npx.log").contains("--yes --package=@acme/agent -- claude --resume"));
}

#[test]
fn an_agent_under_another_name_is_given_away_by_its_pid_file() {
    let world = World::new();
    // The stand-in goes by the name that it is told, and `loop` by the command line.
    symlink(move_program(&world, "tools", "claude"), world.bin().join("launcher")).unwrap();
    let agent = world.adopted("mine", "launcher");
    let file = serde_json::json!({"sessionId": agent.id, "procStart": process::start_ticks(agent.pid).unwrap().to_string()});
    world.write(format!("home/.claude/sessions/{}.json", agent.pid), file.to_string());
    world.restart("--all", 0).skips(&agent, "hidden-agent").omits("--allow-fresh");
}

#[test]
fn a_link_that_lasted_as_long_as_one_shell_is_no_obstacle_after_a_reboot() {
    let world = World::new();
    move_program(&world, "versions/20", "claude");
    symlink(world.path("versions/20"), world.path("per-shell")).unwrap();
    let agent =
        world.adopted("mine", &format!("PATH={0}:$PATH {0}/claude", world.text_path("per-shell")));
    world.kill_server();
    wait_for("the agent to end", || !process::alive(agent.pid));
    fs::remove_file(world.path("per-shell")).unwrap();
    world.ok("start --all");
    assert!(world.live(&agent).start.resumed);
}
