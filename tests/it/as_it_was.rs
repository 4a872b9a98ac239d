//! An agent returns as it was at the stop, or is left running.

use std::{fs, os::unix::net::UnixListener};

use serde_json::json;

use crate::{
    reboot::{reboot, restored},
    support::{
        Agent, Habit, Live, NEW, Signal, World, cannot_run, find_program, process, wait_for,
        wait_for_eq,
    },
};

#[test]
fn a_strict_umask_outlasts_a_restart_and_a_reboot() {
    let world = World::new();
    let agent = world.adopted("mine", "(umask 077; exec claude)");
    let is_strict = || {
        let status = fs::read_to_string(format!("/proc/{}/status", world.live(&agent).pid));
        status.unwrap().contains("Umask:\t0077")
    };
    world.restart("mine", 0).gives(&agent, "restarted");
    assert!(is_strict());
    reboot(&world, &[]);
    wait_for("the agent to end", || world.copies(&agent).is_empty());
    world.ok("start --all");
    assert!(is_strict());
}

#[test]
fn claude_code_keeps_the_effort_the_name_and_the_model_that_were_chosen_inside() {
    let world = World::new();
    let agent = world.adopted("mine", "claude --effort high --name first --model haiku");
    let said = |text| json!({"type": "user", "message": {"content": format!("<local-command-stdout>{text}")}});
    world.add_to_transcript(
        &agent,
        &[
            said("Set effort level to low"),
            said("Set model to Opus in plan mode, else Sonnet"),
            json!({"type": "custom-title", "customTitle": "second"}),
        ],
    );
    world.restart("mine", 0).gives(&agent, "restarted");
    let live = world.live(&agent);
    for flag in [["--effort", "low"], ["--name", "second"], ["--model", "opusplan"]] {
        assert!(live.has_args(&flag), "{:?}", live.start.args);
    }
    assert_eq!(live.start.args.len(), 8, "{:?}", live.start.args);
}

#[test]
fn a_file_that_a_flag_names_must_exist_and_a_sentence_names_none() {
    let world = World::new();
    let file = world.write("work/launch.json", "{}");
    let agent =
        world.adopted("mine", "claude --settings launch.json --append-system-prompt 'see ./a.md'");
    fs::remove_file(&file).unwrap();
    world.restart("mine", 1).skips(&agent, "file-gone").mentions("launch.json");
    world.assert_untouched(&agent);
    world.write(file, "{}");
    world.restart("mine", 0).gives(&agent, "restarted");
}

#[test]
fn a_conversation_that_is_open_in_two_panes_is_left_running_in_both() {
    let world = World::new();
    let first = world.adopted("first", "claude");
    let second = world.adopted("second", &format!("claude --resume {}", first.id));
    world.rotate(NEW);
    world.refresh("", 1).skips(&first, "in-use").skips(&second, "in-use");
    world.assert_untouched(&first);
}

#[test]
fn a_deleted_pid_file_never_leads_back_to_the_conversation_before_a_clear() {
    let world = World::new();
    let first = world.adopted("mine", "claude");
    let agent = world.tell(&first, "/clear");
    fs::remove_file(world.path(format!("home/.claude/sessions/{}.json", agent.pid))).unwrap();
    world.restart("mine --now", 1).skips(&agent, "conversation-in-doubt");
    world.assert_untouched(&agent);
}

#[test]
fn a_descendant_in_another_terminal_session_is_a_task_and_a_server_on_pipes_is_none() {
    let world = World::new();
    world.install_agent_as("scribe");
    world.configure("[harness.scribe]\nstart = ['--session-id={id}']\nresume = ['--resume={id}']\nbusy_title = ['thinking']");
    let serving = world.started("serving", "-- scribe");
    world.tell(&serving, "/serve");
    world.set_common_habits(&[Habit::Children]);
    let tasked = world.started("tasked", "-- scribe");
    world.set_common_habits(&[]);
    // Nothing is known of their screens, so they count as working until those have been still.
    wait_for_eq(|| world.entry(&tasked)["activity"].take(), "background");
    world.restart("--all --wait 0", 1).skips(&tasked, "background").gives(&serving, "restarted");
    world.assert_untouched(&tasked);
}

#[test]
fn a_job_that_is_about_to_fire_or_that_a_clear_carried_over_is_work_until_it_is_deleted() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let job = json!({"id": "7c1e", "recurring": true});
    let delete = json!({"type": "tool_use", "name": "CronDelete", "input": {"id": "7c1e"}});
    world.add_to_transcript(&agent, &[json!({"attachment": {"otherArmed": [job]}})]);
    world.restart("mine --wait 0", 1).skips(&agent, "background");
    world.add_to_transcript(&agent, &[json!({"type": "progress", "content": [delete]})]);
    world.restart("mine --wait 0", 0).gives(&agent, "restarted");
    let soon = jiff::Timestamp::now().as_millisecond() + 55_000;
    let result = json!({"type": "user", "toolUseResult": {"id": "90ab", "nextFireAt": soon}});
    world.add_to_transcript(&agent, &[result]);
    world.restart("mine --wait 0", 1).skips(&agent, "background");
}

#[test]
fn a_wake_up_that_claude_code_has_scheduled_is_work_until_it_is_past() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    let schedule = |hours: i64| {
        let due = jiff::Timestamp::now().as_millisecond() + hours * 3_600_000;
        let result = json!({"type": "user", "toolUseResult": {"scheduledFor": due}});
        world.add_to_transcript(&agent, &[result]);
    };
    schedule(1);
    world.restart("mine --wait 0", 1).skips(&agent, "background");
    schedule(-1);
    world.restart("mine --wait 0", 0).gives(&agent, "restarted");
}

#[test]
fn an_agent_that_runs_outside_its_pane_is_left_running() {
    let world = World::new();
    world.install_script("docker", "read -r _");
    world.ok("start boxed --cwd work -- docker exec -it box claude");
    let agent = Agent { name: "boxed".into(), ..Default::default() };
    let client = world.pane_pid("=loop-boxed:");
    world.restart("boxed --now", 1).skips(&agent, "out-of-reach");
    assert_eq!(world.pane_pid("=loop-boxed:"), client);
}

#[test]
fn a_folder_that_was_made_again_holds_nobody_back() {
    let world = World::new();
    let agent = world.adopted("mine", "claude");
    fs::remove_dir(world.work()).unwrap();
    world.folder("work");
    world.restart("mine", 0).gives(&agent, "restarted");
    assert_eq!(world.live(&agent).start.cwd, world.text_path("work"));
}

#[test]
fn windows_keep_their_order_through_a_reboot() {
    let world = World::new();
    let [first, second] = ["work", "spare"].map(|name| world.by_hand(name, "claude"));
    world.tmux(&["move-window", "-s", &second.pane, "-t", "work:1"]);
    world.ok(&format!("adopt {} --name zebra", first.pane));
    world.ok(&format!("adopt {} --name aardvark", second.pane));
    reboot(&world, &[&first, &second]);
    world.ok("start --all --in-place");
    let place = |agent| world.show(&world.live(agent).pane, "#{session_name}:#{window_index}");
    assert_eq!([place(&first), place(&second)], ["work:0", "work:1"]);
}

#[test]
fn codex_does_not_get_back_rights_or_a_model_that_were_changed_inside() {
    for (typed, after) in [
        ("--yolo -m small", "-m large"),
        ("-c sandbox_mode=danger-full-access", "-s read-only -a untrusted"),
    ] {
        let world = World::new();
        let agent = world.adopted("mine", &format!("codex --no-daemon {typed} task"));
        let rollout = world.find("home/.codex/sessions/*/*/*/*.jsonl").remove(0);
        let profile = json!({"type": "managed", "access": "read"});
        let settings = json!({"model": "large", "approval_policy": "untrusted", "permission_profile": profile});
        let record = json!({"type": "turn_context", "payload": settings});
        world.write(&rollout, format!("{}{record}\n", world.read(&rollout)));
        world.restart("mine", 0).gives(&agent, "restarted");
        let line = world.live(&agent).start.args.join(" ");
        assert!(line.contains(after) && !line.contains("--yolo"), "{line}");
    }
}

#[test]
fn an_ssh_agents_socket_stays_while_it_lives_and_then_gives_way_to_tmuxs() {
    let world = World::new();
    let [own, later] = ["own.sock", "later.sock"].map(|name| world.text_path(name));
    let [first, _second] = [&own, &later].map(|path| UnixListener::bind(path).unwrap());
    let agent = world.adopted("mine", &format!("SSH_AUTH_SOCK={own} claude"));
    world.tmux(&["set-environment", "-t", "=mine", "SSH_AUTH_SOCK", &later]);
    world.restart("mine", 0);
    assert_eq!(world.live(&agent).var("SSH_AUTH_SOCK").as_ref(), Some(&own));
    drop(first);
    fs::remove_file(own).unwrap();
    world.restart("mine", 0);
    assert_eq!(world.live(&agent).var("SSH_AUTH_SOCK"), Some(later));
}

#[test]
fn a_team_holds_its_lead_back_only_while_a_teammates_pane_is_open() {
    let world = World::new();
    let lead = world.adopted("lead", "claude");
    let (mate, _) = world.open("mate", &world.work(), &["sleep", "600"]);
    let members = json!([{"tmuxPaneId": "leader"}, {"tmuxPaneId": mate}]);
    let team = json!({"leadProcess": {"pid": lead.pid}, "members": members});
    world.write("home/.claude/teams/one/config.json", team.to_string());
    world.restart("lead", 1).skips(&lead, "tied");
    world.tmux(&["kill-pane", "-t", &mate]);
    world.restart("lead", 0).gives(&lead, "restarted");
}

#[test]
fn a_trust_dialog_is_one_agents_affair_and_halts_nobody() {
    let world = World::new();
    let agents = ["a", "b", "c"].map(|name| world.started(name, "-- claude"));
    agents.iter().for_each(|agent| world.enlarge(agent));
    world.draw_at_start("claude/trust");
    assert_eq!(world.restart("--all --probe 1", 1).outcomes(), ["waiting"; 3]);
}

#[test]
fn an_agent_that_is_typed_again_after_a_reboot_keeps_its_record() {
    let world = World::new();
    let agent = world.by_hand("work", "claude");
    world.ok(&format!("adopt {} --name shop", agent.pane));
    reboot(&world, &[&agent]);
    let pane = restored(&world, "work", &["bash", "--norc", "-i"]);
    let again = world.type_agent(&pane, &format!("cd ../work; claude --resume {}", agent.id));
    world.ok("start --all --in-place").mentions("Nothing was restarted");
    assert_eq!(world.live(&again).pid, again.pid);
    world.refresh("", 0).gives(&Agent { name: "shop".into(), ..again }, "restarted");
    assert_eq!(world.records().len(), 1);
}

#[test]
fn after_a_reboot_with_no_watcher_it_is_on_the_conversation_of_its_last_message() {
    let world = World::new();
    let first = world.adopted("mine", "claude");
    let agent = world.tell(&first, "/clear");
    let now = jiff::Timestamp::now().to_string();
    let answer = json!({"type": "assistant", "timestamp": now, "session_id": first.id, "sessionId": agent.id});
    world.add_to_transcript(&agent, &[answer]);
    reboot(&world, &[&agent]);
    world.ok("start --all");
    assert!(world.live(&agent).has_args(&["--resume", &agent.id]));
}

#[test]
fn a_fork_that_has_had_no_message_is_forked_from_its_parent_again() {
    let world = World::new();
    let parent = world.by_hand("mine", "claude");
    world.tell(&parent, "/exit");
    world.wait_for_shell(&parent.pane, "true");
    let fork = world.type_agent(&parent.pane, &format!("claude -r {} --fork-session", parent.id));
    // The real one names a new conversation, which has no transcript before its first message.
    let file = format!("home/.claude/sessions/{}.json", fork.pid);
    world.write(&file, world.read(&file).replace(&parent.id, &uuid::Uuid::new_v4().to_string()));
    world.rotate(NEW);
    world.refresh("", 0).gives(&parent, "restarted");
    let args = world.assert_holds(&parent, NEW).start.args;
    assert_eq!(args, ["--resume", &parent.id, "--fork-session"]);
}

#[test]
fn claude_code_in_its_worktree_starts_where_the_files_of_its_flags_are() {
    let world = World::new();
    world.write("work/extra.json", "{}");
    let tree = world.folder("work/.claude/worktrees/fix");
    let agent =
        world.adopted("mine", &format!("env -C {} claude --settings extra.json", tree.display()));
    // The real one keeps the transcript under the folder that it was started in.
    let project =
        world.transcript_in("home/.claude", &agent).parent().unwrap().display().to_string();
    fs::rename(&project, project.strip_suffix("--claude-worktrees-fix").unwrap()).unwrap();
    world.restart("mine", 0).gives(&agent, "restarted");
    assert_eq!(world.live(&agent).start.cwd, world.text_path("work"));
}

#[test]
fn a_conversation_in_its_sandboxs_memory_is_left_running() {
    let world = World::new();
    let [unshare, mount] = ["unshare", "mount"].map(|name| find_program(name).unwrap_or_default());
    if !world
        .command(&unshare)
        .args(["--mount", "true"])
        .output()
        .is_ok_and(|it| it.status.success())
    {
        return cannot_run("no mount namespace can be made here");
    }
    world.folder("home/.claude");
    let inside = format!("{} -t tmpfs box ~/.claude && exec \"$@\"", mount.display());
    world.install_script(
        "box",
        &format!("exec {} --mount sh -c '{inside}' sh \"$@\"", unshare.display()),
    );
    world.run("start boxed --cwd work -- box claude");
    let agent = world.agent_in("boxed", &world.show("=loop-boxed:", "#{pane_id}"));
    world.restart("boxed", 1).skips(&agent, "conversation-in-doubt").mentions("sandbox's memory");
    world.assert_untouched(&agent);
}

#[test]
fn a_claude_code_that_has_to_be_killed_returns_in_the_mode_that_its_screen_showed() {
    let world = World::new();
    world.set_common_habits(&[Habit::ShowsPrompt, Habit::IgnoresTerm]);
    let agent = world.adopted("mine", "claude --dangerously-skip-permissions");
    world.tell(&agent, "/mode plan");
    wait_for("the footer", || world.screen(&agent.pane).contains("plan mode on"));
    world.set_common_habits(&[Habit::ShowsPrompt]);
    world.restart("mine --grace 0.1", 0).mentions("was killed").omits("may allow more");
    let live = world.live(&agent);
    assert!(live.has_args(&["--permission-mode", "plan"]));
    assert!(!live.has_args(&["--dangerously-skip-permissions"]));

    // That screen says nothing of what is chosen later.
    world.tell(&agent, "/mode acceptEdits");
    reboot(&world, &[&Agent { pid: live.pid, ..agent.clone() }]);
    world.ok("start --all");
    assert!(world.live(&agent).has_args(&["--permission-mode", "acceptEdits"]));
}

/// Ends the agent with no chance to write anything, and brings it back on a new server.
fn lose_power(world: &World, agent: &Agent) -> Live {
    let pid = world.live(agent).pid;
    let server = world.server_pid().unwrap();
    process::signal(server, Signal::STOP);
    process::signal(pid, Signal::KILL);
    process::signal(server, Signal::KILL);
    wait_for("both to end", || !process::alive(pid) && !process::alive(server));
    world.boot();
    world.ok("start --all");
    world.live(agent)
}

#[test]
fn after_a_power_loss_claude_code_returns_in_the_mode_of_its_last_message() {
    let world = World::new();
    let agent = world.adopted("mine", "claude --dangerously-skip-permissions");
    world.tell(&agent, "/mode plan");
    world.tell(&agent, "think it over");
    let live = lose_power(&world, &agent);
    assert!(live.has_args(&["--permission-mode", "plan"]), "{live:?}");
    assert!(!live.has_args(&["--dangerously-skip-permissions"]));
}

#[test]
fn a_mode_that_only_the_screen_showed_outlasts_a_power_loss() {
    let world = World::new();
    world.set_common_habits(&[Habit::ShowsPrompt, Habit::IgnoresTerm]);
    let agent = world.adopted("mine", "claude --dangerously-skip-permissions");
    world.tell(&agent, "/mode bypassPermissions");
    world.tell(&agent, "go ahead");
    world.tell(&agent, "/mode plan");
    wait_for("the footer", || world.screen(&agent.pane).contains("plan mode on"));
    world.set_common_habits(&[Habit::ShowsPrompt]);
    world.restart("mine --grace 0.1", 0).mentions("was killed");
    for _ in 0..2 {
        let live = lose_power(&world, &agent);
        assert!(live.has_args(&["--permission-mode", "plan"]), "{live:?}");
    }
}
