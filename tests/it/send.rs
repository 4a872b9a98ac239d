//! Messages arrive once, as text, and at the agent alone.

use std::fs::File;

use serde_json::json;

use crate::support::{Agent, DIALOG, Run, Signal, World, process, wait_for, wait_for_eq};

fn send_from_stdin(world: &World, agent: &Agent, text: &str) -> Run {
    let input = File::open(world.write("message", text)).unwrap();
    world.run_command(world.loop_command(&format!("send {} -", agent.name)).stdin(input))
}

#[test]
fn a_message_of_many_lines_is_submitted_whole_and_as_it_was_written() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let text = "-n look; at #{pane_id} and $HOME\n\n\t\"Enter\" C-c 鍵 \\";
    send_from_stdin(&world, &agent, text).exits(0);
    wait_for_eq(|| world.inputs(&agent), [text]);
    assert_eq!(world.tmux(&["list-buffers"]), "");
}

#[test]
fn a_boxed_prompt_is_an_old_one_until_the_agent_takes_the_terminal() {
    let world = World::new();
    world.install_agent_as("boxed");
    world.configure("[harness.boxed]\nresume = ['--resume={id}']\nscreen = { frame = 'rules' }");
    world.write("home/stand-in/screen", "────\n\n────\n");
    let agent = world.adopted("mine", "boxed");
    wait_for("the prompt", || world.tmux(&["capture-pane", "-pt", &agent.pane]).contains("────"));
    let terminal = world.show(&agent.pane, "#{pane_tty}");
    let set_mode = |mode| world.tmux(&["run-shell", &format!("/bin/stty -F {terminal} {mode}")]);

    set_mode("icanon");
    world.run("send mine early --retries 0").exits(1).mentions("it is starting");
    set_mode("-icanon");
    world.ok("send mine later");
    wait_for_eq(|| world.inputs(&agent), ["later"]);
}

#[test]
fn an_id_is_delivered_once_per_session() {
    let world = World::deployed();
    let [first, second] = world.fleet();
    for (agent, rest) in [
        (&first, "one --id a"),
        (&first, "again --id a"),
        (&first, "two --id b"),
        (&second, "one --id a"),
    ] {
        world.ok(&format!("send {} {rest}", agent.name));
    }
    wait_for_eq(|| world.inputs(&first), ["one", "two"]);
    wait_for_eq(|| world.inputs(&second), ["one"]);
}

#[test]
fn senders_that_race_with_one_id_deliver_once() {
    let world = World::deployed();
    let [agent] = world.fleet();
    let senders = [(); 3].map(|()| world.background(&format!("send {} hello --id a", agent.name)));
    for sender in senders {
        sender.finish().exits(0);
    }
    world.tell(&agent, "the end");
    assert_eq!(world.inputs(&agent), ["hello", "the end"]);
}

#[test]
fn a_message_cannot_end_its_own_paste() {
    let world = World::deployed();
    let [agent] = world.fleet();
    send_from_stdin(&world, &agent, "before\x1b[201~\r/exit\r\x1b[20\x1b[201~1~\rafter").exits(0);
    let inputs =
        wait_for("the message", || Some(world.inputs(&agent)).filter(|all| !all.is_empty()));
    assert!(inputs[0].starts_with("before") && inputs[0].ends_with("after"), "{inputs:?}");
}

#[test]
fn a_message_never_reaches_the_shell_of_an_agent_that_has_gone_or_is_suspended() {
    let world = World::new();
    let [gone, suspended] = ["gone", "suspended"].map(|name| world.adopted(name, "claude"));
    world.tell(&gone, "/exit");
    process::signal(suspended.pid, Signal::STOP);
    for agent in [gone, suspended] {
        world.wait_for_shell(&agent.pane, "true");
        world.run(&format!("send {} 'touch ran' --retries 0", agent.name)).exits(1);
        world.wait_for_shell(&agent.pane, "true");
    }
    assert!(!world.path("work/ran").exists());
}

#[test]
fn copy_mode_does_not_swallow_a_message() {
    let world = World::deployed();
    let [agent] = world.fleet();
    world.tmux(&["copy-mode", "-t", &agent.pane]);
    world.ok(&format!("send {} hello", agent.pane));
    wait_for_eq(|| world.inputs(&agent), ["hello"]);
}

#[test]
fn spent_retries_are_logged_and_leave_the_id_free() {
    let world = World::deployed();
    let absent = world.register(1, json!({}));
    let send = format!("send {} 'private words' --id a --retries 1", absent.name);
    world.run(&send).exits(1);
    assert_eq!(world.events("delivery.failed").len(), 2);
    let abandoned = world.events("delivery.abandoned");
    assert!(abandoned.len() == 1 && abandoned[0]["work_item"] == absent.name, "{abandoned:?}");
    assert!(!abandoned[0].to_string().contains("private words"));
    let agent = world.spawn(1, &[]);
    world.ok(&send);
    wait_for_eq(|| world.inputs(&agent), ["private words"]);
}

#[test]
fn a_delivery_is_retried_until_its_agent_is_there_and_blocks_no_other() {
    let world = World::deployed();
    let [present] = world.fleet();
    let late = world.register(2, json!({}));
    let retrying = world.background(&format!("send {} late --retries 20", late.name));
    wait_for("a failed attempt", || !world.events("delivery.failed").is_empty());
    world.ok(&format!("send {} prompt --retries 0", present.name));
    assert!(retrying.is_running());
    let late = world.launch(late, "loop-github-acme-shop-2", &world.work());
    retrying.finish().exits(0);
    wait_for_eq(|| world.inputs(&late), ["late"]);
    assert!(world.events("delivery.abandoned").is_empty());
}

#[test]
fn one_mebibyte_is_delivered_and_one_byte_more_is_refused() {
    let world = World::deployed();
    let [agent] = world.fleet();
    send_from_stdin(&world, &agent, &"y".repeat((1 << 20) + 1)).exits(2);
    send_from_stdin(&world, &agent, &"x".repeat(1 << 20)).exits(0);
    wait_for_eq(|| world.inputs(&agent).iter().map(String::len).collect::<Vec<_>>(), [1 << 20]);
}

#[test]
fn a_message_of_several_lines_stays_one_in_a_pane_in_copy_mode() {
    let world = World::new();
    let agent = world.started("api", "-- claude");
    world.tmux(&["copy-mode", "-t", &agent.pane]);
    world.ok("send api '- one\n- two'");
    wait_for_eq(|| world.inputs(&agent), ["- one\n- two"]);
}

#[test]
fn the_first_agent_of_a_home_is_not_written_to_at_its_dialog() {
    let world = World::new();
    world.rotate(DIALOG);
    world.ok("start api --probe 0 -- claude");
    world.run("send api --retries 0 yes").exits(1).mentions("dialog");
}

#[test]
fn a_message_that_the_program_does_not_read_is_taken_back_before_its_shell_can_run_it() {
    let world = World::new();
    let (pane, _) = world.open("mine", &world.work(), &["bash", "--norc", "-i"]);
    world.type_line(&pane, "sleep 600");
    wait_for_eq(|| world.show(&pane, "#{pane_current_command}"), "sleep");
    world.ok("adopt mine");
    world.run("send mine --retries 0 '; touch ran ;'").exits(1).mentions("does not read");
    let pid = world.drift()["sessions"][0]["pids"][0].as_u64().unwrap();
    process::signal(pid.try_into().unwrap(), Signal::KILL);
    world.wait_for_shell(&pane, "true");
    assert!(!world.work().join("ran").exists());
}

#[test]
fn a_renamed_session_keeps_its_delivered_ids() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.ok("send mine one --id a");
    world.ok(&format!("adopt {} --name renamed", agent.pane));
    world.ok("send renamed again --id a");
    world.ok("send renamed two --id b");
    wait_for_eq(|| world.inputs(&agent), ["one", "two"]);
}

#[test]
fn all_goes_on_past_a_dialog_and_leaves_commands_and_found_agents_alone() {
    let world = World::new();
    let [asking, idle] = ["asking", "idle"].map(|name| world.adopted(name, "claude"));
    let found = world.by_hand("found", "claude");
    world.ok("start plain -- sleep 600");
    world.announce(&asking, "waiting");
    let rows =
        world.run("send --all hello --retries 0 --format json").exits(1).json()["sessions"].clone();
    let outcomes: Vec<_> =
        rows.as_array().unwrap().iter().map(|row| [&row["ref"], &row["outcome"]]).collect();
    assert_eq!(json!(outcomes), json!([["asking", "abandoned"], ["idle", "delivered"]]));
    for (agent, inputs) in [(&idle, &["hello", "end"][..]), (&asking, &["end"]), (&found, &["end"])]
    {
        world.tell(agent, "end");
        assert_eq!(world.inputs(agent), inputs);
    }
}

#[test]
fn an_id_outlives_a_torn_last_line_and_a_sender_that_is_killed_after_the_paste() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    world.ok("send mine first --id a");
    let ledger = world.find("home/.local/state/loop/*/delivered/mine").remove(0);
    world.write(&ledger, world.read(&ledger) + "\"to");
    let hold =
        format!("if -F -t {} '#{{@pasted}}' 'wait-for never' 'set -g @pasted 1'", agent.pane);
    world.tmux(&["set-hook", "-g", "after-paste-buffer", &hold]);
    let sender = world.background("send mine second --id b");
    wait_for_eq(|| world.inputs(&agent), ["first", "second"]);
    sender.signal(Signal::KILL);
    sender.finish();
    world.tmux(&["set-hook", "-gu", "after-paste-buffer", ";", "wait-for", "-S", "never"]);
    for id in ["a", "b"] {
        world.ok(&format!("send mine again --id {id}")).mentions("Already delivered");
    }
}

#[test]
fn a_found_agent_that_is_named_is_adopted_and_gets_the_message() {
    let world = World::new();
    let agent = world.by_hand("mine", "claude");
    world.ok("send mine 'run the tests'");
    wait_for_eq(|| world.inputs(&agent), ["run the tests"]);
    assert_eq!(world.records().len(), 1);
}
