//! The TPM plugin and the guide's lines for `tmux.conf`, as the operator's own client shows them.

use crate::support::{NEW, Sandbox, World, checkout, loop_program, wait_for};

/// Starts a server on `config`, and uses it through a real client in a pane of a second server.
fn drift_shows_and_the_key_rolls_it_away(config: &str) {
    let world = World::bare();

    world.configure("");
    std::os::unix::fs::symlink(loop_program(), world.bin().join("loop")).unwrap();
    let config = world.write("home/plugin.conf", config);
    let terminal = Sandbox::new();
    let outer = |args: &[&str]| terminal.tmux(args);
    let variables =
        world.env().iter().map(|(name, value)| format!("{}={}", name.display(), value.display()));
    let variables: Vec<_> = variables.collect();
    let mut command = vec!["new-session", "-d", "-x", "80", "-y", "30", "env", "-i", "TERM=screen"];
    command.extend(variables.iter().map(String::as_str));
    command.extend([
        "tmux",
        "-f",
        config.to_str().unwrap(),
        "new-session",
        "-s",
        "operator",
        "sleep 600",
    ]);
    outer(&command);
    let screen = || outer(&["capture-pane", "-p"]);
    wait_for("the client", || screen().contains("[operator]"));

    let agent = world.started("api", "-- claude");
    world.rotate(NEW);
    wait_for("the drift in the status line", || screen().contains("1/1 stale"));
    outer(&["send-keys", "C-b", "R"]);
    world.wait_until_holds(&agent, NEW);
    wait_for("the report, and a clear status line", || {
        let screen = screen();
        screen.contains("1 restarted") && !screen.contains("1/1 stale")
    });
}

#[test]
fn the_plugin_shows_drift_and_binds_a_key() {
    let plugin = checkout().join("loop.tmux");
    drift_shows_and_the_key_rolls_it_away(&format!("run-shell {}\n", plugin.display()));
}

#[test]
fn the_guides_lines_show_drift_and_bind_a_key() {
    let guide = std::fs::read_to_string(checkout().join("docs/guide.md")).unwrap();
    let block = guide.split("```tmux\n").nth(1).unwrap().split("```").next().unwrap();
    drift_shows_and_the_key_rolls_it_away(block);
}
