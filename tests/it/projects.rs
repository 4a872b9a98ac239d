//! Each project keeps its own secrets: from a table in the config, from direnv, or from its `.env`.

use serde_json::json;

use crate::support::{Agent, ENV_FILE, NEW, NEWER, OLD, World, find_program, wait_for};

const OWN: &str = "the-projects-own";

fn agent_in(world: &World, name: &str, folder: &str, line: &str) -> Agent {
    world.by_hand_in(name, &world.folder(folder), &["bash", "--norc", "-i"], line)
}

/// A project for each folder, whose `TOKEN` is the name of its file.
fn with_projects(projects: &[(&str, &str)]) -> World {
    let world = World::new();
    world.declare(format!("TOKEN={NEW}\nREGION=eu\n"));
    let table = |(folder, token): &(&str, &str)| {
        let file = world.write(format!("secrets/{token}.env"), format!("TOKEN={token}\n"));
        format!(
            "[[project]]\npath = '{}'\nenv_file = '{}'\n",
            world.folder(folder).display(),
            file.display()
        )
    };
    world.configure(&projects.iter().map(table).collect::<String>());
    world
}

fn allow_envrc(world: &World, value: &str) {
    allow(world, &format!("export GH_TOKEN={value}"));
}

fn allow(world: &World, envrc: &str) {
    world.write("work/.envrc", format!("{envrc}\n"));
    world.run_command(world.command("direnv").args(["allow", "work"])).exits(0);
}

fn under_direnv(world: &World) -> Agent {
    with_envrc(world, &format!("export GH_TOKEN={OWN}"))
}

fn with_envrc(world: &World, envrc: &str) -> Agent {
    std::os::unix::fs::symlink(
        find_program("direnv").expect("direnv is installed"),
        world.bin().join("direnv"),
    )
    .unwrap();
    allow(world, envrc);
    agent_in(world, "mine", "work", "eval \"$(direnv export bash)\"; claude")
}

#[test]
fn the_innermost_project_lies_over_the_shared_source_and_a_chosen_one_beats_both() {
    let world = with_projects(&[("work/shop", "outer"), ("work/shop/api", "inner")]);
    let [deep, chosen, outside] =
        [("deep", "work/shop/api/src"), ("chosen", "work/shop"), ("outside", "work/shop-old")]
            .map(|(name, folder)| agent_in(&world, name, folder, "claude"));
    world.write("secrets/chosen.env", "TOKEN=chosen\n");
    world.ok("adopt chosen --env-file secrets/chosen.env");
    world.restart(&format!("--stale --adopt --env-file {ENV_FILE}"), 0);
    assert_eq!(world.assert_holds(&deep, "inner").var("REGION").as_deref(), Some("eu"));
    assert_eq!(world.assert_holds(&chosen, "chosen").var("REGION"), None);
    world.assert_holds(&outside, NEW);
    world.assert_holds(&world.started("api", "-- claude"), NEW);
}

#[test]
fn an_agent_typed_anew_in_another_folder_gets_nothing_of_the_last_project() {
    let world = with_projects(&[("work/shop", "shops")]);
    let first = agent_in(&world, "mine", "work/shop", "claude");
    world.ok("adopt --all");
    world.tell(&first, "/exit");
    world.wait_for_shell(&first.pane, "cd ..");
    world.type_line(&first.pane, "claude");
    let found = || world.ok("status --format json").json()["unmanaged"][0].clone();
    wait_for("the new agent", || found()["activity"] == "idle");
    assert_eq!(found()["source"], world.text_path(ENV_FILE));
    assert_eq!(world.drift_of(&first)["life"], "quit");
}

#[test]
fn exec_and_env_follow_the_folder_and_a_shared_command_runs_once() {
    let world = with_projects(&[("work/shop", "shops"), ("work/blog", "blogs")]);
    let in_shop = |line| {
        world.run_command(world.loop_command(line).current_dir(world.path("work/shop"))).exits(0)
    };
    in_shop("exec -- sh -c 'echo $TOKEN $REGION'").mentions("shops eu");
    let layers =
        json!({"TOKEN": world.text_path("secrets/shops.env"), "REGION": world.text_path(ENV_FILE)});
    assert_eq!(in_shop("env --format json").json()["layers"], layers);
    for name in ["shop", "blog"] {
        agent_in(&world, name, &format!("work/{name}"), "claude");
    }
    world
        .restart("--stale --adopt --env-command 'echo >>asked; cat secrets/app.env'", 0)
        .mentions("2 restarted")
        .omits("not be checked");
    assert_eq!(world.read("asked"), "\n");
}

#[test]
fn a_value_from_direnv_is_kept_and_follows_only_an_allowed_envrc() {
    let world = World::new();
    let agent = under_direnv(&world);
    world.declare(format!("TOKEN={NEW}\nGH_TOKEN=shared\n"));
    let roll = world.restart("--stale --adopt", 0).mentions("1 agent kept").omits(OWN);
    assert_eq!(roll.row(&agent)["kept"], json!(["GH_TOKEN"]));
    assert_eq!(world.assert_holds(&agent, NEW).var("GH_TOKEN").as_deref(), Some(OWN));
    world.write("work/.envrc", "touch ran; export GH_TOKEN=not-allowed\n");
    world.ok("status --check").mentions("direnv gave nothing");
    assert!(!world.path("work/ran").exists());
    allow_envrc(&world, "next");
    assert_eq!(world.drift_of(&agent)["stale"], json!(["GH_TOKEN"]));
    world.restart("--stale", 0);
    world.ok("stop mine");
    world.ok("start mine");
    assert_eq!(world.live(&agent).var("GH_TOKEN").as_deref(), Some("next"));
}

#[test]
fn the_watcher_follows_direnv_through_two_rotations() {
    let world = World::new();
    let agent = under_direnv(&world);
    world.declare(format!("TOKEN={OLD}\nGH_TOKEN=shared\n"));
    world.ok("adopt --all");
    let _watcher = world.background("watch --auto --settle 0");
    for value in ["second", "third"] {
        allow_envrc(&world, value);
        wait_for(value, || {
            world.copies(&agent).iter().any(|live| live.var("GH_TOKEN").as_deref() == Some(value))
        });
    }
}

#[test]
fn a_folders_env_file_keeps_its_own_value_but_not_a_copy_of_the_source() {
    let world = World::new();
    world.write("work/.env", format!("GH_TOKEN={OWN}\nTOKEN={OLD}\n"));
    let agent = world.adopted("mine", "set -a; . ./.env; claude");
    world.declare(format!("TOKEN={NEW}\nGH_TOKEN=shared\n"));
    world.ok("status").mentions("kept GH_TOKEN");
    world.restart("--stale", 0);
    std::fs::remove_file(world.path("work/.env")).unwrap();
    world.restart("--all", 0);
    assert_eq!(world.assert_holds(&agent, NEW).var("GH_TOKEN").as_deref(), Some(OWN));
}

#[test]
fn a_folders_env_file_that_is_the_source_rotates() {
    let world = World::new();
    let agent = world.by_hand("mine", &format!("TOKEN={NEW} claude"));
    world.write("work/.env", format!("TOKEN={NEW}\n"));
    world.write("secrets/later.env", format!("TOKEN={NEWER}\n"));
    world.restart("--stale --adopt --env-file work/.env --env-file secrets/later.env", 0);
    world.assert_holds(&agent, NEWER);
}

#[test]
fn a_name_can_be_kept_by_hand() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    world.run(&format!("adopt --all --keep TOKEN={NEW}")).exits(2).omits(NEW);
    world.ok("adopt --all --keep TOKEN");
    world.rotate(NEW);
    world.restart("--all", 0).mentions("keeps its own TOKEN");
    world.assert_holds(&agent, OLD);
}

#[test]
fn a_project_table_that_is_incomplete_or_doubled_is_refused() {
    let world = World::new();
    let table = "[[project]]\npath = '~/shop'\nenv_file = 'a.env'\n";
    for (tables, cause) in
        [("[[project]]\npath = '~/shop'\n".into(), "needs `env_file`"), (table.repeat(2), "twice")]
    {
        world.configure(&tables);
        world.run("status").exits(2).mentions(cause);
    }
}

#[test]
fn a_name_that_an_envrc_unsets_stays_unset() {
    let world = World::new();
    let agent = with_envrc(&world, "unset TOKEN");
    world.rotate(NEW);
    world.restart("mine", 0).gives(&agent, "restarted");
    assert_eq!(world.live(&agent).var("TOKEN"), None);
}

#[test]
fn direnv_cannot_hand_the_new_agent_a_retired_value_when_it_leaves_the_folder() {
    let world = World::new();
    let agent = with_envrc(&world, &format!("export TOKEN={OWN}"));
    world.ok("adopt --all");
    world.rotate(NEW);
    world.restart("mine", 0).gives(&agent, "restarted");
    let held = crate::support::process::environ(world.assert_holds(&agent, OWN).pid);
    let mut outside = world.command("direnv");
    world.run_command(outside.envs(held).args(["exec", "/", "env"])).mentions("HOME=").omits(OLD);
}

#[test]
fn a_value_from_mise_is_kept_and_follows_its_config() {
    let world = World::new();
    world.install_script("mise", r#"test "$*" = 'env --json' && cat mise.toml"#);
    let give = |value| world.write("work/mise.toml", json!({"GH_TOKEN": value}).to_string());
    give(OWN);
    let agent = agent_in(&world, "mine", "work", &format!("__MISE_DIFF=x GH_TOKEN={OWN} claude"));
    world.declare(format!("TOKEN={NEW}\nGH_TOKEN=shared\n"));
    assert_eq!(world.refresh("", 0).row(&agent)["kept"], json!(["GH_TOKEN"]));
    assert_eq!(world.assert_holds(&agent, NEW).var("GH_TOKEN").as_deref(), Some(OWN));
    give("next");
    world.refresh("", 0).gives(&agent, "restarted");
    assert_eq!(world.live(&agent).var("GH_TOKEN").as_deref(), Some("next"));
}
