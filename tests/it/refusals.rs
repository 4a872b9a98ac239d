//! A command that cannot be meant is refused with its cause and its cure, and touches nothing.

use crate::support::{CONFIG, OLD, World};

#[test]
fn each_of_these_command_lines_exits_2_and_says_why() {
    let world = World::new();
    let (agent, sleeper) = (world.adopted("mine", "claude"), world.adopted("dozing", "claude"));
    let (found, other) = (world.by_hand("found", "claude"), world.by_hand("other", "claude"));
    let (shell, _) = world.open("shell", &world.work(), &["bash", "--norc", "-i"]);
    world.wait_for_shell(&shell, "true");
    world.ok("sleep dozing");
    let (notes, records) = (world.write("notes", "my notes\n"), world.records());
    for (line, cause) in [
        ("restart mine --keep-env --env-file secrets/app.env", "reads no source"),
        ("restart mine --unset A=b", "bare name"),
        ("restart mine --unset TOKEN", "the source declares"),
        ("restart mine --env-file secrets/app.env --env-command true", "--env-command"),
        ("restart mine --record notes", "is no recording"),
        ("switch mine", "--back"),
        ("start a b -- claude", "for one agent"),
        ("send mine ''", "is empty"),
        ("send mine ' !rm notes'", "as a shell command"),
        ("forget found", "not managed"),
        ("forget dozing", "is asleep"),
        ("init bash --env-command true", "may hold a password"),
        (&format!("adopt {} --name mine", found.pane), "already called mine"),
        (&format!("adopt {} {} --name both", found.pane, other.pane), "only one pane"),
        (&format!("adopt {shell}"), "only a shell"),
        (&format!("adopt {} --env-command 'echo PIN=tulip-garden'", found.pane), "spells out"),
    ] {
        world.run(line).exits(2).mentions(cause).omits(OLD);
    }
    [agent, found, other].iter().for_each(|agent| world.assert_untouched(agent));
    assert_eq!(world.entry(&sleeper)["life"], "asleep");
    assert_eq!((world.read(notes), world.records()), ("my notes\n".into(), records));
}

#[test]
fn each_of_these_configs_exits_2_and_says_why() {
    let world = World::new();
    let table = |more| format!("[harness.scribe]\nresume = ['--resume={{id}}']\n{more}");
    for (config, cause) in [
        ("env_file = 'a'\nenv_command = 'b'".into(), "only one can be"),
        ("[[project]]\npath = ''\nenv_file = 'a'".into(), "names no folder"),
        ("[harness.scribe]\nprograms = ['scribe']".into(), "needs `resume`"),
        (table("programs = ['']"), "empty name"),
        (table("id_file = ['a']"), "together"),
        (table("transcript = ['log']"), "no {id}"),
    ] {
        world.write(CONFIG, config);
        world.run("refresh").exits(2).mentions(cause).mentions("config.toml");
    }
}
