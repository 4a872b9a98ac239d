//! Each new key is tried by the program that will use it, before anything is stopped.

use crate::{
    shipped::shipped,
    support::{Agent, NEW, NEWER, OLD, REJECTED, UNHEARD, World, fingerprint, wait_for},
};

fn declare_key(world: &World, name: &str, key: &str) {
    world.declare(format!("TOKEN={NEW}\n{name}={key}\n"));
}

fn claudes<const N: usize>(world: &World, flags: [&str; N]) -> [Agent; N] {
    std::array::from_fn(|at| world.adopted(&format!("a{at}"), &format!("claude {}", flags[at])))
}

#[test]
fn a_rejected_key_stops_nobody_and_is_not_shown() {
    let world = World::new();
    let agents = claudes(&world, ["", ""]);
    declare_key(&world, "ANTHROPIC_API_KEY", REJECTED);
    for line in ["refresh", "restart --all", "restart --stale --dry-run --check-keys"] {
        world.run(&format!("{line} -vvv")).exits(2).mentions("ANTHROPIC_API_KEY");
    }
    agents.iter().for_each(|agent| world.assert_untouched(agent));
    assert_eq!(world.trials().len(), 3);
    assert_eq!(world.tmux(&["show-environment", "-g", "TOKEN"]), format!("TOKEN={OLD}"));
    world.assert_no_leak(&[REJECTED]);
}

#[test]
fn a_rejected_key_costs_only_the_agents_that_would_get_it() {
    let world = World::new();
    let [shared, own] = claudes(&world, ["", ""]);
    world.write("secrets/own.env", format!("TOKEN={NEW}\nANTHROPIC_API_KEY={NEWER}\n"));
    world.ok("adopt a1 --env-file secrets/own.env");
    declare_key(&world, "ANTHROPIC_API_KEY", REJECTED);
    world.refresh("", 1).skips(&shared, "key-rejected").gives(&own, "restarted");
    world.assert_untouched(&shared);
}

#[test]
fn each_distinct_set_up_is_tried_once_with_the_flags_that_choose_its_provider() {
    let world = World::new();
    claudes(&world, ["", "--verbose 'first task'", "--model big --verbose"]);
    declare_key(&world, "ANTHROPIC_API_KEY", NEWER);
    assert_eq!(world.refresh("", 0).omits("ANTHROPIC_API_KEY could").outcomes(), ["restarted"; 3]);
    let mut models = Vec::new();
    for trial in world.trials() {
        assert_eq!(trial.keys, [fingerprint(NEWER)]);
        assert_eq!(trial.cwd, world.text_path("work"));
        assert!(!trial.args.iter().any(|word| ["--verbose", "first task"].contains(&&**word)));
        models.push(trial.args.into_iter().skip_while(|word| word != "--model").nth(1));
    }
    models.sort();
    assert_eq!(models, [None, Some("big".into())]);
    world.restart("--all", 0);
    assert_eq!(world.trials().len(), 2, "a key that has not changed is not tried");
}

#[test]
fn a_dry_run_and_no_check_keys_try_nothing() {
    let world = World::new();
    let [agent] = claudes(&world, [""]);
    declare_key(&world, "ANTHROPIC_API_KEY", REJECTED);
    world.restart("--stale --dry-run", 0).gives(&agent, "would-restart");
    world.refresh("--no-check-keys", 0).gives(&agent, "restarted");
    assert_eq!(world.trials(), []);
}

#[test]
fn a_provider_that_is_down_and_a_key_that_nothing_can_try_only_warn() {
    let world = World::new();
    let [agent] = claudes(&world, [""]);
    declare_key(&world, "ANTHROPIC_API_KEY", UNHEARD);
    world.refresh("", 0).gives(&agent, "restarted").mentions("could not be reached").omits(UNHEARD);
    declare_key(&world, "SEARCH_API_KEY", REJECTED);
    let run = world.refresh("", 0).gives(&agent, "restarted");
    run.mentions("Not tried beforehand: SEARCH_API_KEY").mentions("--verify");
    assert_eq!(world.trials().len(), 1);
}

#[test]
fn codex_tries_the_key_that_its_config_names_with_its_servers_off() {
    let world = World::new();
    world.write("home/.codex/config.toml", "[model_providers.gate]\nenv_key = 'GATE_KEY'\n");
    let agent = world.adopted("mine", "codex 'fix the build'");
    let daemon = world.codex_daemon();
    declare_key(&world, "GATE_KEY", REJECTED);
    world.refresh("", 2).mentions("GATE_KEY");
    assert_eq!((world.is_untouched(&agent), world.codex_daemon()), (true, daemon));
    assert!(world.trials()[0].args.contains(&"mcp_servers.notes.enabled=false".into()));
}

#[test]
fn a_github_token_is_tried_with_gh() {
    let world = World::new();
    world.install_agent_as("gh");
    let [agent] = claudes(&world, [""]);
    declare_key(&world, "GH_TOKEN", REJECTED);
    world.refresh("", 2).mentions("GH_TOKEN");
    declare_key(&world, "GH_TOKEN", NEWER);
    world.refresh("", 0).gives(&agent, "restarted");
    assert_eq!(Vec::from_iter(world.trials().into_iter().map(|it| it.program)), ["gh"; 2]);
}

#[test]
fn each_other_shipped_trial_tells_a_rejected_key_from_a_good_one() {
    for (name, key) in [
        ("aider", "OPENAI_API_KEY"),
        ("copilot", "COPILOT_PROVIDER_API_KEY"),
        ("opencode", "ANTHROPIC_API_KEY"),
        ("pi", "ANTHROPIC_API_KEY"),
    ] {
        let world = shipped(name);
        world.adopted(name, name);
        declare_key(&world, key, REJECTED);
        world.refresh("", 2).mentions(key);
        declare_key(&world, key, NEWER);
        world.refresh("--dry-run --check-keys", 0).omits("could not be tried");
        assert_eq!(Vec::from_iter(world.trials().into_iter().map(|it| it.program)), [name; 2]);
    }
}

#[test]
fn the_watcher_gives_a_rejected_key_to_nobody() {
    let world = World::new();
    let [agent] = claudes(&world, [""]);
    declare_key(&world, "ANTHROPIC_API_KEY", REJECTED);
    let _watcher = world.background("watch --auto --settle 0");
    wait_for("the trial", || !world.trials().is_empty());
    world.declare(format!("TOKEN={NEWER}\nANTHROPIC_API_KEY={NEWER}\n"));
    world.wait_until_holds(&agent, NEWER);
    assert_eq!(world.starts(&agent).len(), 2);
}
