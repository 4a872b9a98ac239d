//! Agents that stand behind a shell's `-c`, an interpreter, a script or a sandbox.

use crate::support::cannot_run;
use crate::support::{DIALOG, NEW, World, process, wait_for, wait_for_eq};

#[test]
fn a_wrapper_that_takes_the_agent_as_shell_code_is_not_given_a_new_tail() {
    let world = World::new();
    world.install_script("sandbox", "\"$@\"; exit");
    let typed = world.adopted("typed", "sandbox sh -c claude");
    let started = world.started("started", "-- bash -c claude");
    world.rotate(NEW);
    let roll = world.restart("--all", 0);
    assert_eq!(roll.outcomes(), ["restarted", "skipped: wrapped"]);
    world.assert_untouched(&typed);
    assert!(world.assert_holds(&started, NEW).start.resumed);
}

#[test]
fn an_agent_whose_wrapper_drops_its_arguments_is_left_running() {
    let world = World::new();
    world.install_script("careless", "exec claude --model opus");
    let agent = world.started("api", "--harness claude -- careless");
    world.rotate(NEW);
    world.restart("--all", 0).skips(&agent, "shell-code").mentions("no argument would reach it");
    world.assert_untouched(&agent);
}

#[test]
fn an_agent_whose_wrapper_has_begun_to_drop_its_arguments_is_not_called_restarted() {
    let world = World::new();
    world.install_script("careless", "exec claude \"$@\"");
    let agent = world.started("api", "--harness claude -- careless");
    world.install_script("careless", "exec claude");
    world.rotate(NEW);
    world.restart("--all", 1).ends(&agent, "failed", "other-conversation").mentions(&agent.id);
}

#[test]
fn a_bare_name_is_given_arguments_only_where_its_wrapper_is_seen_to_pass_them_on() {
    let world = World::new();
    world.install_script("sops", "bash -c \"$3\"; exit");
    world.install_script("sandbox", "\"$@\"; exit");
    let code = world.adopted("code", "sops exec-env secrets.env claude");
    let words = [("script", "sandbox claude"), ("known", "timeout --foreground 600 claude")];
    let words = words.map(|(name, line)| world.adopted(name, line));
    world.rotate(NEW);
    world.restart("--all", 0).skips(&code, "shell-code").mentions("shell code");
    world.assert_untouched(&code);
    words.iter().for_each(|agent| drop(world.assert_holds(agent, NEW)));
}

#[test]
fn an_agent_under_another_group_is_left_running() {
    let world = World::new();
    if !rustix::process::getuid().is_root() {
        return cannot_run("only root may take a group that it is not in");
    }
    let agent = world.adopted("mine", "setpriv --regid 4242 --keep-groups claude");
    world.restart("--all", 0).skips(&agent, "confined").mentions("group");
    world.assert_untouched(&agent);
}

#[test]
fn a_script_of_another_name_gets_its_arguments_after_its_interpreters() {
    let world = World::new();
    let script = world.write(
        "claude-work",
        r#"mkdir -p ~/.claude/sessions ~/.claude/projects/work
        touch ~/.claude/projects/work/abc.jsonl
        echo '{"sessionId": "abc"}' >~/.claude/sessions/$$.json
        echo "$*" >~/arguments
        read -r _"#,
    );
    let line = ["bash", "-o", "nounset", script.to_str().unwrap(), "--model", "opus"];
    let (pane, _) = world.open("mine", &world.work(), &line);
    wait_for_eq(|| world.read("home/arguments"), "--model opus\n");
    world.ok(&format!("adopt {pane} --harness claude"));
    world.restart("--all", 0);
    wait_for_eq(|| world.read("home/arguments"), "--resume abc --model opus\n");
}

#[test]
fn an_agent_in_a_sandboxed_shell_is_neither_restarted_nor_started_outside_it() {
    let world = World::new();
    if std::fs::read_to_string("/proc/self/status").unwrap().contains("NoNewPrivs:\t1") {
        return cannot_run("the tests are themselves under NoNewPrivs");
    }
    let shell = ["setpriv", "--no-new-privs", "bash", "--norc", "-i"];
    let (pane, _) = world.open("mine", &world.work(), &shell);
    world.type_line(&pane, "claude");
    let agent = world.agent_in("mine", &pane);
    world.ok("adopt --all");
    world.restart("--all", 0).skips(&agent, "confined").mentions("sandbox");
    world.kill_server();
    wait_for("the agent to end", || !process::alive(agent.pid));
    world.run("start --all --format json").skips(&agent, "unknown-command");
    assert_eq!(world.starts(&agent).len(), 1);
}

#[test]
fn an_agent_inside_a_plain_command_is_not_started_anew_unasked() {
    let world = World::new();
    world.ok("start job --probe 1 -- sh -c 'claude \"fix $PWD\"; exit'");
    let agent = world.agent_in("job", &world.show("=loop-job:", "#{pane_id}"));
    world.kill_server();
    wait_for("the agent to end", || !process::alive(agent.pid));
    world.run("start --all").exits(1).mentions("agent runs inside it").omits("--allow-fresh");
    world.ok("start --all --allow-fresh");
}

#[test]
fn a_message_does_not_answer_the_dialog_of_an_agent_inside_a_plain_command() {
    let world = World::new();
    world.rotate(DIALOG);
    world.ok("start job -- sh -c 'claude; exit'");
    wait_for("the dialog", || world.screen("=loop-job:").contains("Trust the key"));
    world.run("send job yes --retries 0").exits(1).mentions("dialog");
}
