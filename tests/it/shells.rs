//! An agent under an interactive shell comes back in that shell, whatever state the pane is in.

use rustix::fs::{Mode, OFlags};

use crate::support::{
    Agent, Habit, NEW, NEWER, Signal, World, loop_program, process, wait_for, wait_for_eq,
};

#[track_caller]
fn roll_and_keep_the_shell(world: &World, agent: &Agent, token: &str) {
    let shell = world.pane_pid(&agent.pane);
    world.rotate(token);
    world.restart("--stale", 0).gives(agent, "restarted");
    assert_eq!(process::parent(world.assert_holds(agent, token).pid), Some(shell));
}

fn the_shell_lives_through_two_rolls_and_is_usable(shell: &[&str]) {
    let world = World::new();
    let cwd = world.folder("work/it's here");
    let agent = world.by_hand_in("mine", &cwd, shell, "env VIRTUAL_ENV=/opt/venv claude");
    world.ok("adopt --all");
    roll_and_keep_the_shell(&world, &agent, NEW);
    roll_and_keep_the_shell(&world, &agent, NEWER);
    let live = world.live(&agent);
    assert_eq!(live.var("VIRTUAL_ENV").unwrap(), "/opt/venv");
    assert_eq!(live.start.cwd, cwd.to_str().unwrap());
    world.tell(&agent, "/exit");
    world.wait_for_shell(&agent.pane, "true");
}

#[test]
fn bash_lives_on() {
    the_shell_lives_through_two_rolls_and_is_usable(&["bash", "--norc", "-i"]);
}

#[test]
fn bash_in_vi_mode_lives_on() {
    the_shell_lives_through_two_rolls_and_is_usable(&["bash", "--norc", "-o", "vi", "-i"]);
}

#[test]
fn sh_lives_on() {
    the_shell_lives_through_two_rolls_and_is_usable(&["sh", "-i"]);
}

#[test]
fn zsh_lives_on() {
    the_shell_lives_through_two_rolls_and_is_usable(&["zsh", "-f"]);
}

#[test]
fn fish_lives_on() {
    the_shell_lives_through_two_rolls_and_is_usable(&["fish", "--no-config"]);
}

#[test]
fn a_pane_in_copy_mode_rolls() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.tmux(&["copy-mode", "-t", &agent.pane]);
    roll_and_keep_the_shell(&world, &agent, NEW);
}

#[test]
fn synchronized_panes_do_not_get_the_launchers_line() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let split = ["split-window", "-d", "-P", "-F", "#{pane_id}", "-t", &agent.pane, "claude"];
    let neighbour = world.agent_in("neighbour", &world.tmux(&split));
    world.tmux(&["set-option", "-w", "-t", &agent.pane, "synchronize-panes", "on"]);
    roll_and_keep_the_shell(&world, &agent, NEW);
    world.tell(&neighbour, "first words");
    assert_eq!(world.inputs(&neighbour), ["first words"]);
}

#[test]
fn a_terminal_left_raw_on_the_alternate_screen_rolls() {
    let world = World::new();
    world.set_common_habits(&[Habit::MessyExit]);
    let fleet = [("bash", &["bash", "--norc", "-i"][..]), ("sh", &["sh", "-i"])]
        .map(|(name, shell)| world.by_hand_in(name, &world.work(), shell, "claude"));
    world.ok("adopt --all");
    world.rotate(NEW);
    assert_eq!(world.restart("--all", 0).outcomes(), ["restarted"; 2]);
    for agent in &fleet {
        world.assert_holds(agent, NEW);
    }
}

#[test]
fn half_a_line_typed_during_the_stop_is_never_run() {
    let world = World::new();
    world.set_common_habits(&[Habit::HeldExit]);
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    let roll = world.background("restart --all --grace 60");
    wait_for("the agent to be stopping", || world.was_signalled(&agent));
    world.tmux(&["send-keys", "-t", &agent.pane, "-l", "touch half-typed "]);
    world.release_exits();
    roll.finish().exits(0);
    world.assert_holds(&agent, NEW);
    assert!(!world.path("work/half-typed").exists());
}

#[test]
fn a_shell_that_exits_with_its_agent_is_respawned() {
    let world = World::new();
    let agent = world.adopted("mine", "PROMPT_COMMAND=exit; claude");
    world.rotate(NEW);
    world.restart("--all", 0).gives(&agent, "restarted");
    assert_eq!(world.assert_holds(&agent, NEW).pane, agent.pane);
}

#[test]
fn a_shell_that_becomes_another_program_fails_with_the_command_that_resumes_and_gets_no_paste() {
    let world = World::new();
    let agent = world.adopted("mine", "PROMPT_COMMAND='exec cat >typed'; claude");
    world.rotate(NEW);
    let row = world.restart("--all", 1).ends(&agent, "failed", "blocked").row(&agent);
    let detail = row["detail"].as_str().unwrap();
    assert!(detail.contains(&agent.id) || detail.contains("loop "), "{detail}");
    world.type_line(&agent.pane, "the end");
    wait_for_eq(|| world.read("work/typed"), "the end\n");
}

#[test]
fn text_that_the_agent_never_read_is_not_run_by_its_shell() {
    for command in ["stop mine", "restart mine"] {
        let world = World::new();
        world.install_script("deaf", "while :; do sleep 600; done");
        let (pane, _) = world.open("mine", &world.work(), &["bash", "--norc", "-i"]);
        world.type_line(&pane, "deaf");
        let job = || process::stat_field(world.pane_pid(&pane), 8).unwrap().parse().unwrap();
        wait_for("the program", || {
            process::command_line(job()).iter().any(|word| word.ends_with("deaf"))
        });
        world.ok(&format!("adopt {pane} --name mine"));
        let paste = world.write("paste", "printf x >>ran\n".repeat(4000));
        world.tmux(&["load-buffer", paste.to_str().unwrap(), ";", "paste-buffer", "-t", &pane]);
        world.ok(command);
        world.ok("stop mine");
        world.wait_for_shell(&pane, "true");
        assert!(!world.path("work/ran").exists(), "after {command}");
    }
}

#[test]
fn the_rest_of_the_typed_line_is_not_run_in_any_shell() {
    let world = World::new();
    let shells = [
        (&["bash", "--norc", "-i"][..], "while :; do claude; touch ran; done"),
        (&["sh", "-i"], "while :; do claude || touch ran; done"),
        (&["zsh", "-f"], "while :; do claude; touch ran; done"),
        (&["fish", "--no-config"], "while true; claude; touch ran; end"),
    ];
    let fleet = shells.map(|(shell, line)| world.by_hand_in(shell[0], &world.work(), shell, line));
    let stopped = world.by_hand("stopped", "claude; touch ran");
    world.ok("adopt --all");
    world.ok("stop stopped");
    world.wait_for_shell(&stopped.pane, "true");
    world.rotate(NEW);
    world.restart("--stale", 0).omits("killed");
    for agent in &fleet {
        assert_eq!(
            process::parent(world.assert_holds(agent, NEW).pid),
            Some(world.pane_pid(&agent.pane))
        );
    }
    assert!(!world.path("work/ran").exists());
}

#[test]
fn a_slow_prompt_is_awaited_with_the_old_environment_in_hand() {
    let world = World::new();
    let fleet = [("hook", "PROMPT_COMMAND='sleep 6'"), ("ps1", "PS1='$(sleep 11)> '")]
        .map(|(name, slow)| world.adopted(name, &format!("{slow}; BY_HAND=yes claude")));
    world.rotate(NEW);
    world.restart("--stale --no-canary", 0);
    for agent in &fleet {
        assert_eq!(world.assert_holds(agent, NEW).var("BY_HAND").unwrap(), "yes");
    }
}

#[test]
fn a_prompt_that_opens_in_vi_command_mode_takes_the_line() {
    let world = World::new();
    let line = "bindkey -v; zle-line-init() { zle vi-cmd-mode }; zle -N zle-line-init; claude";
    let agent = world.by_hand_in("mine", &world.work(), &["zsh", "-f"], line);
    world.ok("adopt --all");
    roll_and_keep_the_shell(&world, &agent, NEW);
}

#[test]
fn paths_that_cannot_be_typed_are_no_obstacle() {
    let mut world = World::new();
    let odd = world.folder("odd\tpl\u{e4}ce");
    world.set_env("XDG_STATE_HOME", odd.join("state"));
    world.command("cp").arg(loop_program()).arg(&odd).status().unwrap();
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    world.run_command(world.command(odd.join("loop")).args(["restart", "--stale"])).exits(0);
    world.assert_holds(&agent, NEW);
}

#[test]
fn a_line_typed_while_the_agent_exits_is_not_run_even_if_the_shell_notices_first() {
    for command in ["restart mine --grace 60", "stop mine --grace 60"] {
        let world = World::new();
        world.set_common_habits(&[Habit::HeldExit]);
        let agent = world.adopted("mine", "claude");
        let roll = world.background(command);
        wait_for("the agent to be stopping", || world.was_signalled(&agent));
        roll.signal(Signal::STOP);
        world.type_line(&agent.pane, "touch ran");
        world.release_exits();
        let shell = world.pane_pid(&agent.pane);
        wait_for_eq(|| process::stat_field(shell, 8), Some(shell.to_string()));
        roll.signal(Signal::CONT);
        roll.finish().exits(0);
        world.ok("stop mine");
        world.wait_for_shell(&agent.pane, "true");
        assert!(!world.path("work/ran").exists(), "after {command}");
    }
}

#[test]
fn a_second_agent_in_the_pane_is_not_taken_for_the_suspended_one() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    process::signal(agent.pid, Signal::STOP);
    world.wait_for_shell(&agent.pane, "true");
    let other = Agent { id: uuid::Uuid::new_v4().to_string(), ..agent.clone() };
    world.type_line(&agent.pane, &format!("claude --session-id {}", other.id));
    let other = Agent { pid: world.live(&other).pid, ..other };
    world.rotate(NEW);
    world.restart("--stale", 1).skips(&agent, "not-in-front");
    world.assert_untouched(&other);
}

#[test]
fn a_pane_that_was_paused_with_ctrl_s_gets_its_agent_back() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let terminal = rustix::fs::open(
        world.show(&agent.pane, "#{pane_tty}"),
        OFlags::RDWR | OFlags::NOCTTY,
        Mode::empty(),
    )
    .unwrap();
    rustix::termios::tcflow(&terminal, rustix::termios::Action::OOff).unwrap();
    roll_and_keep_the_shell(&world, &agent, NEW);
}

#[test]
fn an_agent_that_takes_a_nested_shell_along_returns_in_the_outer_one() {
    let world = World::new();
    let (pane, _) = world.open("mine", &world.work(), &["bash", "--norc", "-i"]);
    world.wait_for_shell(&pane, "true");
    world.type_line(&pane, "bash --norc -i");
    world.type_line(&pane, "PROMPT_COMMAND=exit; claude");
    let agent = world.agent_in("mine", &pane);
    world.ok("adopt --all");
    roll_and_keep_the_shell(&world, &agent, NEW);
}

#[test]
fn a_line_typed_while_the_new_process_starts_is_not_run_when_that_dies() {
    let world = World::new();
    let second_start = "touch starting; until [ -e die ]; do sleep 0.02; done; exit 1";
    world.install_script("picky", &format!("if [ -e up ]; then {second_start}; fi; touch up; cat"));
    let (pane, _) = world.open("mine", &world.work(), &["bash", "--norc", "-i"]);
    world.type_line(&pane, "picky");
    wait_for("the program", || world.path("work/up").exists());
    world.ok(&format!("adopt {pane} --name mine"));
    world.rotate(NEW);
    let roll = world.background("restart mine --probe 60 --no-rollback");
    wait_for("the new process", || world.path("work/starting").exists());
    world.type_line(&pane, "touch ran");
    world.write("work/die", "");
    roll.finish().exits(1);
    world.wait_for_shell(&pane, "true");
    assert!(!world.path("work/ran").exists());
}

#[test]
fn an_agent_that_has_taken_its_terminal_gets_keys_while_it_is_probed() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.rotate(NEW);
    let _roll = world.background("restart mine --probe 600");
    world.wait_until_holds(&agent, NEW);
    wait_for_eq(|| world.show(&agent.pane, "#{pane_input_off}"), "0");
    world.tell(&agent, "hello");
}
