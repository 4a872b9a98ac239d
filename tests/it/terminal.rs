//! What a person sees: help, completions, tables, colour and progress.

use std::process::Stdio;

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::{Habit, NEW, REGISTRY, World, loop_program, wait_for};

const COMMANDS: [&str; 18] = [
    "refresh",
    "audit",
    "sleep",
    "wake",
    "switch",
    "restart",
    "status",
    "start",
    "stop",
    "adopt",
    "send",
    "watch",
    "env",
    "exec",
    "events",
    "doctor",
    "replay",
    "completions",
];

/// Runs `loop` in a pane of 80 columns, which stays open.
fn on_a_terminal(world: &World, session: &str, variables: &str, arguments: &str) -> String {
    let line =
        format!("{variables} {} {arguments}; echo exit=$?; sleep 600", loop_program().display());
    world.open(session, world.root(), &[&line]).0
}

fn final_screen(world: &World, pane: &str) -> String {
    wait_for("the command to end", || world.screen(pane).contains("exit="));
    world.tmux(&["capture-pane", "-p", "-e", "-J", "-S", "-", "-t", pane])
}

#[test]
fn each_command_has_an_example_in_its_help_and_a_place_in_the_man_page() {
    let world = World::bare();
    let man = world.ok("man").mentions(".TH").stdout;
    for command in COMMANDS {
        let help = world.ok(&format!("{command} --help")).stdout;
        let mut uses = help.lines().filter(|line| !line.starts_with("Usage"));
        assert!(uses.any(|line| line.contains(&format!("loop {command}"))), "{help}");
        assert!(man.contains(command), "{command}");
    }
    world.ok("--help").omits("  launch");
    world.ok("--version").mentions(env!("CARGO_PKG_VERSION"));
}

#[test]
fn each_shell_accepts_its_completions() {
    let world = World::bare();
    for shell in ["bash", "zsh", "fish"] {
        let script =
            world.write(shell, world.ok(&format!("completions {shell}")).mentions("loop").stdout);
        world.run_command(world.command(shell).arg("-n").arg(script)).exits(0);
    }
    world.run("completions nonesuch").exits(2);
}

#[test]
fn commands_and_session_names_complete_in_bash() {
    let world = World::new();
    world.started("billing", "-- claude");
    std::os::unix::fs::symlink(loop_program(), world.bin().join("loop")).unwrap();
    let (pane, _) = world.open("typing", &world.work(), &["bash", "--norc", "-i"]);
    world.wait_for_shell(&pane, "source <(loop completions bash)");
    world.tmux(&["send-keys", "-t", &pane, "loop resta", "Tab", "bil", "Tab"]);
    wait_for("the completions", || world.screen(&pane).contains("loop restart billing"));
}

#[test]
fn a_roll_shows_progress_on_a_terminal_while_it_runs() {
    let world = World::deployed();
    let agent = world.spawn(1, &[Habit::HeldExit]);
    world.rotate(NEW);
    let pane = on_a_terminal(&world, "terminal", "", "restart --all --grace 60");
    wait_for("the session's progress", || world.screen(&pane).contains(&agent.name));
    world.release_exits();
    let screen = final_screen(&world, &pane);
    assert!(screen.contains("restarted") && screen.contains("exit=0"), "{screen}");
}

#[test]
fn a_pipe_gets_plain_lines() {
    let world = World::deployed();
    world.fleet_of(1);
    world.rotate(NEW);
    for command in ["status", "restart --all", "doctor"] {
        assert!(world.run(command).omits("\x1b").omits("\r").stdout.ends_with('\n'));
    }
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let world = World::deployed();
    world.fleet_of(1);
    world.rotate(NEW);
    let coloured = final_screen(&world, &on_a_terminal(&world, "a", "", "status"));
    let plain = final_screen(&world, &on_a_terminal(&world, "b", "NO_COLOR=1", "status"));
    assert!(coloured.contains("\x1b[") && !plain.contains("\x1b["), "{coloured}\n{plain}");
}

#[test]
fn the_table_aligns_on_wide_characters_and_fits_80_columns() {
    let world = World::deployed();
    let deep = world.folder(&"a-rather-long-folder/".repeat(6));
    world.spawn_with(1, &[], json!({"cwd": deep}));
    let wide = world.spawn_with(2, &[], json!({"cwd": world.folder("設計/資料")}));
    let record = format!("{REGISTRY}/github-acme-shop-2.json");
    world.write(&record, world.read(&record).replace(&wide.name, "github:acme/商店#2"));
    world.ok("status").mentions(deep.to_str().unwrap().trim_end_matches('/'));
    let table = final_screen(&world, &on_a_terminal(&world, "a", "NO_COLOR=1", "status"));
    let rows = table.lines().filter(|line| line.contains("github:"));
    let columns: Vec<_> = rows.map(|row| row[..row.find("claude").unwrap()].width()).collect();
    assert!(columns.len() == 2 && columns[0] == columns[1], "{table}");
    assert!(table.lines().all(|line| line.width() <= 80), "{table}");
}

#[test]
fn control_characters_in_a_name_or_a_folder_never_reach_the_terminal() {
    let world = World::deployed();
    let folder = world.folder("x\x1b]0;title\x07\u{9b}2J");
    let agent = world.spawn_with(1, &[], json!({"cwd": folder}));
    let record = format!("{REGISTRY}/github-acme-shop-1.json");
    world.write(&record, world.read(&record).replace(&agent.name, "github:a/\\u001b[2J\\u0007#1"));
    std::fs::remove_dir(folder).unwrap();
    for command in ["status", "restart --all", "doctor", "restart 'un\x07known'"] {
        // With colour forced, nothing strips escapes on their way to a pipe.
        let run = world.run_command(world.loop_command(command).env("CLICOLOR_FORCE", "1"));
        assert_ne!(run.text(), "");
        run.omits("\x1b[2J").omits("\x1b]").omits("\x07").omits("\u{9b}");
    }
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let world = World::deployed();
    world.fleet_of(1);
    for command in ["status", "status --format json", "env", "man", "completions bash", "doctor"] {
        assert_ne!(world.run(command).stdout, "", "{command}");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            world.loop_command(command).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command}");
    }
}

#[test]
fn without_tmux_the_error_says_to_install_it() {
    let world = World::bare();
    std::fs::remove_file(world.bin().join("tmux")).unwrap();
    let run = world.run("start api -- sleep 600").mentions("tmux");
    assert!(run.code != 0 && run.stderr.to_lowercase().contains("install"), "{}", run.stderr);
}

#[test]
fn a_source_commands_prompt_reaches_the_terminal() {
    let world = World::new();
    let pane = on_a_terminal(
        &world,
        "a",
        "",
        "env --env-command 'echo Unlock the vault >&2; echo A=1' >/dev/null",
    );
    assert!(final_screen(&world, &pane).contains("Unlock the vault"));
}

#[test]
fn session_names_complete_after_except_in_fish() {
    let world = World::new();
    world.started("billing", "-- claude");
    std::os::unix::fs::symlink(loop_program(), world.bin().join("loop")).unwrap();
    let script = "loop completions fish | source; complete -C 'loop restart --all --except bil'";
    world.run_command(world.command("fish").args(["-c", script])).mentions("billing");
}

#[test]
fn output_that_is_lost_to_a_full_disk_fails_the_command() {
    let world = World::bare();
    let line = format!("{} man >/dev/full", loop_program().display());
    world.run_command(world.command("sh").args(["-c", &line])).exits(1).mentions("full");
}
