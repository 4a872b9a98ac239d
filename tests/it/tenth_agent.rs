//! A made-up agent that `loop` knows only from a table in the config.

use serde_json::json;

use crate::{
    shipped::show_changed,
    support::{Agent, NEW, NEWER, REJECTED, World, wait_for_eq},
};

const QUILL: &str = r#"
home = "~/.quill"
resume = ["--page", "{id}"]
transcript = ["{home}/pages/{id}.txt"]
id_file = ["{home}/desks/{pid}"]
id_label = "page:"
switches = ["--reckless"]
value_flags = ["--hand", "--ink"]
keys = ["QUILL_KEY"]
settings = [{ file = "{home}/settings.json", keys = ["paper"] }]
screen = { frame = "rules", marks = ["»"], busy = ["scratching"], task = ["1 errand"] }
trial = { run = ["--once", "hi", "{flags}"], flags = ["--ink"], accepted = "inked", rejected = "no such pen" }
keep = [
    { what = "hand", pattern = 'hand: (\w+)', replaces = ["--reckless", "--hand"], safest = "careful", flags = { "*" = ["--hand", "{}"] } },
]
"#;

fn quill() -> (World, Agent) {
    let world = World::new();
    world.configure(&format!("[harness.quill]{QUILL}"));
    world.install_replica("quill", QUILL);
    world.write("home/.quill/settings.json", r#"{"paper": "plain"}"#);
    let agent = world.by_hand("quill", "quill --reckless --ink blue 'first task'");
    (world, agent)
}

#[test]
fn it_is_found_tries_its_key_and_returns_on_its_last_conversation_in_its_last_mode() {
    let (world, agent) = quill();
    let agent = world.tell(&agent, "/clear");
    world.declare(format!("TOKEN={NEW}\nQUILL_KEY={REJECTED}\n"));
    world.refresh("", 2).mentions("QUILL_KEY");
    assert_eq!(world.trials()[0].args, ["--once", "hi", "--ink", "blue"]);
    world.declare(format!("TOKEN={NEW}\nQUILL_KEY={NEWER}\n"));
    world.refresh("--agent quill", 0).gives(&agent, "restarted");
    let args = world.assert_holds(&agent, NEW).start.args;
    assert_eq!(args, ["--page", &agent.id, "--ink", "blue", "--hand", "careful"]);
}

#[test]
fn its_task_its_turn_and_a_mode_that_cannot_be_seen_each_keep_it_running() {
    let (world, agent) = quill();
    show_changed(&world, &agent, "careful", "careful · 1 errand");
    world.restart("quill --wait 0", 1).skips(&agent, "background");
    show_changed(&world, &agent, "hand: careful", "a narrow footer");
    world.restart("quill --wait 0", 1).skips(&agent, "rights-in-doubt");
    world.tell(&agent, "/work");
    wait_for_eq(|| world.entry(&agent)["activity"].take(), "working");
    world.restart("quill --wait 0", 1).skips(&agent, "working");
    world.assert_untouched(&agent);
}

#[test]
fn only_the_setting_that_its_table_names_leaves_it_behind() {
    let (world, agent) = quill();
    world.ok("adopt --all");
    world.write("home/.quill/settings.json", r#"{"paper": "plain", "theme": "dark"}"#);
    assert_eq!(world.entry(&agent)["causes"], json!([]));
    world.write("home/.quill/settings.json", r#"{"paper": "lined"}"#);
    let run = world.refresh("", 0).gives(&agent, "restarted");
    assert_eq!(run.row(&agent)["causes"], json!(["settings"]));
}
