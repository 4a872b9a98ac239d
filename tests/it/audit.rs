//! `loop audit` names whatever still holds a retired value. It reads every process of its user, so
//! each test here runs in a pid namespace of its own.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use serde_json::{Value, json};

use crate::support::{
    Agent, NEW, NEWER, OLD, Run, World, cannot_run, fixture_program, loop_program, process,
    wait_for,
};

const NAMESPACES: &str = "--user --map-root-user --pid --fork --kill-child --mount-proc";

/// Runs the calling test again as the first process of a new namespace, and there runs `body`.
fn alone(body: impl FnOnce()) {
    if std::process::id() == 1 && std::env::var_os("LOOP_TEST_ALONE").is_some() {
        return body();
    }
    let unshare = || {
        let passed =
            |(name, _): &(String, String)| name == "PATH" || name.starts_with("LOOP_TEST_");
        let mut command = Command::new("unshare");
        command.args(NAMESPACES.split(' ')).env_clear().envs(std::env::vars().filter(passed));
        command
    };
    if !unshare().arg("true").output().is_ok_and(|output| output.status.success()) {
        return cannot_run("this user may not make a pid namespace");
    }
    fixture_program("agent");
    let (mut again, test) = (unshare(), std::thread::current());
    again.arg(std::env::current_exe().unwrap()).args(["--exact", test.name().unwrap()]);
    let output = again.env("LOOP_TEST_ALONE", "1").output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

/// An agent that has been rolled from [`OLD`] to [`NEW`], on a server that never held either.
fn rotated() -> (World, Agent) {
    let world = World::bare();
    world.configure("");
    world.start_server();
    let agent = world.started("mine", "-- claude");
    world.rotate(NEW);
    world.refresh("", 0).gives(&agent, "restarted");
    (world, agent)
}

/// These fields of each holder, in order.
fn holders(run: &Run, fields: &[&str]) -> Vec<Value> {
    let report = run.json();
    let all = report["holders"].as_array().unwrap();
    assert!(all.iter().all(|holder| holder["cure"].as_str() > Some("")), "{report:#}");
    all.iter().map(|holder| fields.iter().map(|field| holder[field].clone()).collect()).collect()
}

fn files(world: &World, run: &Run) -> Vec<String> {
    let path = |holder: Value| holder[0].as_str().unwrap().replace(&world.text_path(""), "");
    let mut files = Vec::from_iter(holders(run, &["path"]).into_iter().map(path));
    files.sort();
    files
}

#[test]
fn a_machine_with_only_current_and_unrelated_values_is_clean() {
    alone(|| {
        let (world, _) = rotated();
        world.write("home/.bash_history", format!("export TOKEN={NEW}\nexport TOKEN={NEWER}\n"));
        world.ok("audit").mentions("1 retired value, and found no holder").mentions("revoked");
    });
}

#[test]
fn agents_shells_processes_and_tmuxs_environments_are_named_and_left_as_they_are() {
    alone(|| {
        let (world, _) = rotated();
        world.tmux(&["set-environment", "-g", "TOKEN", OLD]);
        let agent = world.by_hand("typed", "claude");
        let shell = world.pane_pid(&agent.pane);
        let url = format!("https://me:{OLD}@gate.invalid");
        let server = world.background_command(world.command("sleep").arg("600").env("PROXY", url));
        let typed = ["-c", "sleep 600; :", &format!("--key={OLD}")];
        let client = world.background_command(world.command("sh").args(typed));
        let run = world.run("audit --json").exits(1);
        let wanted = [
            json!(["agent", "TOKEN", agent.pid, agent.pane]),
            json!(["process", "PROXY", server.pid(), null]),
            json!(["process", "TOKEN", client.pid(), null]),
            json!(["shell", "TOKEN", shell, agent.pane]),
            json!(["tmux", "TOKEN", null, null]),
        ];
        assert_eq!(holders(&run, &["kind", "name", "pid", "pane"]), wanted);
        run.omits(OLD);
        world.run("audit -vvv").exits(1).mentions("`loop refresh`").omits(OLD).omits(NEW);
        world.assert_untouched(&agent);
        assert!(server.is_running() && client.is_running());
        assert_eq!(world.tmux(&["show-environment", "-g", "TOKEN"]), format!("TOKEN={OLD}"));
    });
}

#[test]
fn the_cure_for_another_servers_environment_can_be_pasted() {
    alone(|| {
        let (world, _) = rotated();
        for line in ["new-session -d sleep 600", &format!("set-environment TOKEN {OLD}")] {
            let mut tmux = world.command("tmux");
            world
                .run_command(tmux.args(["-f", "/dev/null", "-L", "side"]).args(line.split(' ')))
                .exits(0);
        }
        let cures = holders(&world.run("audit --json").exits(1), &["cure"]);
        let cure = cures[0][0].as_str().unwrap().split('`').nth(1).unwrap();
        world.run_command(world.command("sh").args(["-c", cure])).exits(0);
        world.ok("audit").mentions("no holder");
    });
}

#[test]
fn files_are_named_wherever_the_value_lies_in_them_and_nothing_else_gets_a_copy() {
    alone(|| {
        let (world, agent) = rotated();
        let transcript = format!("home/.claude/projects/old/{}.jsonl", uuid::Uuid::new_v4());
        let planted = ["home/.bashrc", &transcript, "home/.zsh_history", "work/.env"];
        for (at, file) in planted.iter().enumerate() {
            // Files are read in blocks, and these values lie around the end of the first.
            world.write(file, format!("{}{OLD}x", "x".repeat((128 << 10) - 20 + at * 12)));
        }
        world.tell(&agent, &format!("is {NEW} good?"));
        assert_eq!(files(&world, &world.run("audit --json").exits(1)), planted);
        world.run("audit").exits(1).mentions(".zsh_history").mentions("4 holders");
        let mut copies = world.leaks(&[OLD, &OLD[8..]]);
        copies.sort();
        assert_eq!(copies, planted);
    });
}

#[test]
fn many_transcripts_do_not_bury_a_process() {
    alone(|| {
        let (world, _) = rotated();
        for number in 0..200 {
            world.write(format!("home/.claude/projects/old/{number}.jsonl"), OLD);
        }
        let server = world.background_command(world.command("sleep").arg("600").env("TOKEN", OLD));
        let text = world.run("audit").exits(1).mentions("201 holders").stdout;
        let is_first = text.lines().next().unwrap().contains(&format!("pid {}", server.pid()));
        assert!(is_first && text.lines().count() < 24, "{text}");
    });
}

#[test]
fn a_fifo_a_link_that_loops_and_an_unreadable_file_are_reported_and_give_no_all_clear() {
    alone(|| {
        let (world, _) = rotated();
        world.run_command(world.command("mkfifo").arg("work/.envrc")).exits(0);
        symlink(".zshrc", world.path("home/.zshrc")).unwrap();
        symlink("..", world.path("home/.claude/projects/up")).unwrap();
        let history = world.write("home/.bash_history", OLD);
        fs::set_permissions(history, Permissions::from_mode(0o000)).unwrap();
        let audit = |flags: &[&str]| {
            // In its namespace this user is root, and could read any file.
            let mut command = world.command("setpriv");
            command.args(["--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]);
            world.run_command(command.arg(loop_program()).arg("audit").args(flags)).exits(0)
        };
        let unread = audit(&["--json"]).json()["unread"].to_string();
        for file in [".envrc", ".zshrc", ".bash_history"] {
            assert!(unread.contains(file), "{unread}");
        }
        audit(&[]).mentions("could not be read").omits("no holder");
    });
}

#[test]
fn a_value_from_standard_input_is_looked_for_once_and_not_kept() {
    alone(|| {
        let (world, _) = rotated();
        let holder = world.background_command(world.command("sleep").arg("600").env("KEY", NEWER));
        wait_for("its exec", || process::environ(holder.pid()).contains_key("KEY"));
        let input = File::open(world.write("secrets/leaked", format!("{NEWER}\n"))).unwrap();
        let run = world.run_command(world.loop_command("audit --value - --json").stdin(input));
        assert_eq!(holders(&run.exits(1), &["name", "pid"]), [json!(["KEY", holder.pid()])]);
        world.ok("audit").mentions("no holder");
        world.run("audit --value made-up").exits(2).mentions("standard input");
        world.assert_no_leak(&[NEWER]);
    });
}

#[test]
fn a_compressed_transcript_is_named_as_unread_and_is_no_all_clear() {
    alone(|| {
        let (world, _) = rotated();
        world.write("home/.claude/projects/old/a.jsonl.zst", "packed");
        world.ok("audit").mentions("a.jsonl.zst: it is compressed").omits("no holder");
    });
}

#[test]
fn a_given_value_must_be_long_enough_and_one_that_a_source_still_gives_is_pointed_out() {
    alone(|| {
        let (world, _) = rotated();
        let audit = |value: &str| {
            let input = File::open(world.write("secrets/asked", value)).unwrap();
            world.run_command(world.loop_command("audit --value -").stdin(input))
        };
        audit("short").exits(2).mentions("under 12 bytes");
        audit(NEW).exits(1).mentions("A source still gives that value").omits(NEW);
    });
}
