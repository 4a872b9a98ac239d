//! Agents that an upgrade, a login or a setting has left behind.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::support::{Agent, Habit, NEW, OLD, World, fixture_program, wait_for, wait_for_eq};

/// Puts a copy of the stand-in in place, by a rename.
fn install(world: &World, path: &str) -> PathBuf {
    let path = world.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Written by another process, so that no test thread forks while it is open.
    let draft = path.with_added_extension("new");
    world.run_command(world.command("cp").arg(fixture_program("agent")).arg(&draft)).exits(0);
    fs::rename(draft, &path).unwrap();
    path
}

fn link(world: &World, target: &Path) {
    symlink(target, world.path("link")).unwrap();
    fs::rename(world.path("link"), world.bin().join("claude")).unwrap();
}

/// Installs version `number`, and removes none.
pub fn upgrade(world: &World, number: u32) -> PathBuf {
    let program = install(world, &format!("home/claude/versions/2.1.{number}"));
    link(world, &program);
    program
}

fn causes(world: &World, agent: &Agent) -> Value {
    world.drift_of(agent)["causes"].clone()
}

pub fn program_of(world: &World, agent: &Agent) -> PathBuf {
    fs::read_link(format!("/proc/{}/exe", world.live(agent).pid)).unwrap()
}

#[test]
fn a_moved_link_is_rolled_with_no_set_up_and_on_the_agents_own_environment() {
    let world = World::bare();
    world.boot();
    upgrade(&world, 1);
    let old = world.by_hand("old", "BY_HAND=yes claude");
    let program = upgrade(&world, 2);
    let new = world.by_hand("new", "claude");
    world.ok("status").mentions("program 2.1.1 -> 2.1.2").mentions("`loop refresh`");
    world.ok("status --check --adopt");
    world.run("status --check --adopt --outdated").exits(1);
    let roll = world.restart("--outdated --adopt --probe 0.3", 0).gives(&old, "restarted");
    assert_eq!(roll.row(&old)["causes"], json!(["program"]));
    assert_eq!(world.assert_holds(&old, OLD).var("BY_HAND").as_deref(), Some("yes"));
    assert_eq!(program_of(&world, &old), program);
    world.assert_untouched(&new);
    world.ok("status --check --outdated");
}

#[test]
fn touch_is_no_upgrade_and_nothing_stops_while_an_install_is_half_done() {
    let world = World::new();
    let path = "home/node_modules/claude-code/claude";
    let program = install(&world, path);
    link(&world, &program);
    let agent = world.adopted("mine", "claude");
    world.run_command(world.command("touch").arg(&program)).exits(0);
    assert_eq!(causes(&world, &agent), json!([]));
    fs::remove_file(&program).unwrap();
    world.restart("--outdated", 1).skips(&agent, "program-gone");
    install(&world, path);
    fs::File::options().write(true).open(&program).unwrap().set_len(5000).unwrap();
    world.restart("--outdated", 1).skips(&agent, "half-installed");
    install(&world, path);
    let set_aside = world.folder("home/node_modules/.claude-code-a1b2c3d4");
    world.restart("--outdated", 1).skips(&agent, "half-installed");
    world.restart("--stale", 0);
    world.assert_untouched(&agent);
    fs::remove_dir(set_aside).unwrap();
    world.restart("--outdated", 0).gives(&agent, "restarted");
}

#[test]
fn a_shim_that_changes_is_an_upgrade_and_the_restart_goes_through_it() {
    let world = World::new();
    let [first, second] = [1, 2].map(|number| install(&world, &format!("tools/{number}/claude")));
    let point_at = |program: &Path| {
        world.install_script("claude", &format!("exec {} \"$@\"", program.display()))
    };
    point_at(&first);
    let agent = world.adopted("mine", "claude");
    point_at(&first);
    assert_eq!(causes(&world, &agent), json!([]));
    point_at(&second);
    world.restart("--outdated", 0).gives(&agent, "restarted");
    assert_eq!((program_of(&world, &agent), causes(&world, &agent)), (second, json!([])));
}

#[test]
fn a_new_program_that_cannot_resume_costs_one_agent_whatever_their_sources() {
    let world = World::new();
    upgrade(&world, 1);
    let agents = ["a", "b", "c"].map(|name| {
        world.write(format!("secrets/{name}.env"), format!("TOKEN={OLD}\n"));
        world.started(name, &format!("--env-file secrets/{name}.env -- claude"))
    });
    upgrade(&world, 2);
    world.set_common_habits(&[Habit::CannotResume]);
    let roll = world.restart("--all --probe 2", 1).mentions("`loop restart a`");
    assert_eq!(roll.outcomes(), ["failed", "skipped: halted", "skipped: halted"]);
    world.set_common_habits(&[]);
    world.restart("a", 0).gives(&agents[0], "restarted");
}

#[test]
fn keep_env_reads_no_source() {
    let world = World::new();
    let agent =
        world.started("api", "--env-command 'touch was-read; cat secrets/app.env' -- claude");
    fs::remove_file(world.path("was-read")).unwrap();
    world.rotate(NEW);
    world.restart("--all --keep-env", 0).gives(&agent, "restarted").omits("retired value");
    assert!(!world.path("was-read").exists());
    world.assert_holds(&agent, OLD);
    assert_eq!(world.drift_of(&agent)["verdict"], "stale");
}

#[test]
fn only_what_an_agent_reads_once_is_a_setting() {
    let world = World::new();
    world.configure("watch_files = ['~/rules.md']");
    let [claude, codex] = ["claude", "codex"].map(|name| world.adopted(name, name));
    let own_notes = json!({"numStartups": 8, "mcpServers": {}, "projects": {world.text_path("work"): {"mcpServers": {}}}});
    for (file, content, expected) in [
        ("home/.claude.json", own_notes.to_string(), [0, 0]),
        ("home/.claude/.credentials.json", "{}".into(), [0, 0]),
        ("home/.codex/config.toml", "model = 'other'\n[tui]\nseen = true".into(), [0, 0]),
        (
            "home/.claude.json",
            json!({"mcpServers": {"notes": {"env": {"KEY": NEW}}}}).to_string(),
            [1, 0],
        ),
        ("home/.codex/config.toml", "[mcp_servers.notes]\ncommand = 'notes'".into(), [0, 1]),
        ("home/rules.md", "Be brief.".into(), [1, 1]),
    ] {
        world.write(file, content);
        let seen = [&claude, &codex].map(|agent| causes(&world, agent));
        assert_eq!(seen, expected.map(|count| json!(vec!["settings"; count])), "{file}");
        assert_eq!(
            world.restart("--outdated", 0).outcomes(),
            vec!["restarted"; expected.iter().sum()]
        );
    }
    assert_eq!(world.leaks(&[NEW]).len(), 1, "only the agent's own file holds it");
}

#[test]
fn a_new_login_needs_codexs_daemon_restarted_and_a_refreshed_token_nothing() {
    let world = World::new();
    let log_in = |account: &str, token: &str| {
        world.write(
            "home/.codex/auth.json",
            json!({"tokens": {"account_id": account, "access_token": token}}).to_string(),
        )
    };
    log_in("one", "first");
    let agent = world.adopted("mine", "codex");
    log_in("one", "second");
    assert_eq!(causes(&world, &agent), json!([]));
    log_in("two", "third");
    world
        .restart("--outdated", 1)
        .skips(&agent, "only-daemon")
        .mentions("--outdated --refresh-daemons");
    world.restart("mine", 0);
    assert_eq!(causes(&world, &agent), json!(["login"]));
    world.restart("--outdated --refresh-daemons", 0).gives(&agent, "restarted");
    assert_eq!(causes(&world, &agent), json!([]));
}

#[test]
fn a_login_that_may_have_changed_before_the_first_look_is_not_passed_over_in_silence() {
    let world = World::new();
    let agent = world.by_hand("mine", "codex");
    assert!(!world.ok("status").text().contains("change of account"));
    wait_for("the file to be plainly younger than the agent", || {
        world.write("home/.codex/auth.json", json!({"tokens": {"account_id": "two"}}).to_string());
        world.ok("status").text().contains("change of account")
    });
    world.restart("--outdated --adopt --refresh-daemons", 0).mentions("daemon restart");
    assert!(world.is_untouched(&agent));
}

#[test]
fn the_watcher_shows_and_rolls_an_upgrade_and_stops_at_a_broken_one() {
    let world = World::bare();
    world.boot();
    upgrade(&world, 1);
    let agents = ["a", "b"].map(|name| world.by_hand(name, "claude"));
    let _watcher = world.background("watch --auto --outdated --adopt --settle 0");
    wait_for_eq(|| world.records().len(), 2);
    world.set_common_habits(&[Habit::CannotResume]);
    upgrade(&world, 2);
    wait_for_eq(
        || world.show(&agents[0].pane, "#{@loop-status}"),
        "1 outdated, 1 down, restarts halted",
    );
    let spared = agents.iter().find(|agent| world.is_untouched(agent)).expect("one was spared");
    world.set_common_habits(&[]);
    let program = upgrade(&world, 3);
    wait_for("the roll", || world.starts(spared).len() == 2);
    assert_eq!(program_of(&world, spared), program);
}

#[test]
fn a_program_behind_a_wrapper_of_nix_is_outdated_only_by_a_new_store_path() {
    let world = World::new();
    let package = |name: &str| {
        let real = install(&world, &format!("store/{name}/bin/.claude-wrapped"));
        let script =
            format!("exec bash -c 'exec -a claude \"$0\" \"$@\"' {} \"$@\"", real.display());
        let wrapper = real.with_file_name("claude");
        fs::rename(world.install_script("wrapper", &script), &wrapper).unwrap();
        link(&world, &wrapper);
        real
    };
    package("first");
    let agent = world.adopted("mine", "claude");
    assert_eq!(causes(&world, &agent), json!([]));
    let second = package("second");
    world.refresh("", 0).gives(&agent, "restarted");
    assert_eq!(program_of(&world, &agent), second);
}

#[test]
fn an_agent_that_is_seen_as_it_exits_is_not_called_outdated() {
    let world = World::new();
    world.started("api", "-- claude");
    std::thread::scope(|scope| {
        let restarts =
            scope.spawn(|| (0..12).for_each(|_| drop(world.ok("restart api --probe 0"))));
        while !restarts.is_finished() {
            world.run("status").omits("outdated");
        }
    });
}
