//! Claude Code, as of 2.1.358.

mod pid_file;
mod settings;
mod transcript;

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use self::{
    pid_file::{conversation_of, describes, pid_file},
    settings::{CONFIG_DIR, Settings, config_folder},
    transcript::{chosen_model, last_mode, transcript},
};
use super::{
    Agent, Arguments, Doubt, Flags, Harness, Known, Opening, Override, ReadOnce, Sign, Tie,
    base_name, is_conversation_id, read_json,
    screen::{self, Screen, Shown},
    stamp, words,
};
use crate::{
    env::{Environment, Secret},
    process::{Process, Table},
};

const MODE: &str = "--permission-mode";
const BYPASS: &str = "--dangerously-skip-permissions";
const NO_HISTORY: &str = "CLAUDE_CODE_SKIP_PROMPT_HISTORY";

pub struct Claude {
    programs: Vec<String>,
    flags: Flags,
    settings: Settings,
}

impl Claude {
    pub fn new() -> Self {
        let flags = Flags {
            switches: words(
                "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare
                 --brief --chrome -c --continue --dangerously-skip-permissions --disable-slash-commands
                 --exclude-dynamic-system-prompt-sections --fork-session --ide --no-chrome -p --print
                 --restricted --safe-mode --strict-mcp-config --tmux --verbose --init --init-only
                 --maintenance --plan-mode-required --debug-to-stderr --enable-auto-mode",
            ),
            values: words(
                "--agent --agents --append-system-prompt --autocompact --debug-file --effort
                 --fallback-model --json-schema --max-budget-usd --model -n --name --permission-mode
                 --permission-prompts --plugin-dir --plugin-url --remote-control-session-name-prefix
                 --session-id --setting-sources --settings --system-prompt --system-prompt-snapshot
                 --advisor --append-subagent-system-prompt --append-system-prompt-file --system-prompt-file
                 --fast-mode --inherit-permission-mode --managed-settings --max-turns --max-thinking-tokens
                 --messaging-socket-path --plan-mode-instructions --plugin-dir-no-mcp --prefill --proactivity
                 --project-config-root --resume-session-at --task-budget --teammate-mode --thinking
                 --thinking-display --watch-artifact --workload --agent-id --agent-name --agent-color
                 --agent-type --team-name --parent-session-id",
            ),
            optional: words("-d --debug --from-pr --prompt-suggestions --remote-control -r --resume --teleport -w --worktree"),
            lists: words(
                "--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools
                 --file --mcp-config --tools --channels --dangerously-load-development-channels",
            ),
            dropped: words("--session-id -r --resume -c --continue --fork-session --from-pr --teleport -w --worktree --tmux --prefill --resume-session-at"),
            keeps_operands: false,
            rights: words("--dangerously-skip-permissions --permission-mode"),
            batch: words(
                "-p --print --bg --background --cloud --desktop -h --help -v --version accept-program
                 agents attach auth auto-mode doctor gateway import install kill logs mcp plugin plugins
                 purge respawn rm setup-token stop ultrareview update upgrade",
            ),
        };
        Self {
            programs: words("claude @anthropic-ai/claude-code/cli.js /claude/versions/"),
            flags,
            settings: Settings::default(),
        }
    }
}

impl Harness for Claude {
    fn name(&self) -> &str {
        "claude"
    }

    fn programs(&self) -> &[String] {
        &self.programs
    }

    fn flags(&self) -> &Flags {
        &self.flags
    }

    fn conversation(
        &self,
        agent: &Agent,
        known: Known,
        _: &HashSet<String>,
    ) -> Result<String, Doubt> {
        // After `/clear`, only the pid file names the new conversation.
        match (pid_file(agent).and_then(|(_, file)| conversation_of(&file)), known) {
            (Some(id), _) => Ok(id),
            (None, Known::Id(id) | Known::Registered(id)) => Ok(id.to_owned()),
            (None, Known::Nothing) => Err(Doubt::NoConversation),
        }
    }

    fn last_conversation(&self, process: Process, cwd: &Path, env: &Environment) -> Option<String> {
        let file =
            read_json(&config_folder(env, cwd).join(format!("sessions/{}.json", process.pid)))?;
        conversation_of(&file).filter(|_| !file["procStart"].is_null() && describes(&file, process))
    }

    fn check_resumable(
        &self,
        id: &str,
        cwd: &Path,
        env: &Environment,
        agent: Option<&Agent>,
    ) -> Result<(), Doubt> {
        let is_off = |env: &Environment| {
            env.get(NO_HISTORY)
                .is_some_and(|value| !["", "0", "false"].iter().any(|no| value.expose() == *no))
        };
        if is_off(env) || agent.is_some_and(|agent| is_off(agent.env)) {
            return Err(Doubt::NotSaved(NO_HISTORY));
        }
        let projects = |env| config_folder(env, cwd).join("projects");
        let nothing_to_check = || {
            !projects(env).exists()
                && agent
                    .is_none_or(|agent| !projects(agent.env).exists() && pid_file(agent).is_none())
        };
        if transcript(id, cwd, env).is_some() || nothing_to_check() {
            Ok(())
        } else {
            Err(Doubt::NoTranscript(id.to_owned()))
        }
    }

    fn carry_over(&self, kept: &mut Arguments, id: &str, cwd: &Path, env: &Environment) {
        let Some(file) = transcript(id, cwd, env) else { return };
        let named = kept.value(&["--model"]).or(env.get("ANTHROPIC_MODEL").map(Secret::expose));
        if let Some(model) = chosen_model(&file, named.and_then(OsStr::to_str)) {
            kept.carry_over("--model", Some(&model));
        }
        // Left to itself, a resume lets `permissions.defaultMode` beat the mode last chosen.
        let is_overruled = kept.find(&[MODE, BYPASS, "--settings"]).is_some()
            || self.settings.has_default_mode(env, cwd);
        let Some(mode) = last_mode(&file, is_overruled) else { return };
        if mode != "bypassPermissions" && kept.find(&[BYPASS]).is_some() {
            // That flag beats the mode. This one only leaves bypassing on offer.
            *kept = kept.without(|flag| flag.name == BYPASS);
            kept.carry_over("--allow-dangerously-skip-permissions", None);
        }
        kept.carry_over(MODE, Some(&mode));
    }

    fn arguments(
        &self,
        kept: &Arguments,
        opening: &Opening,
        prompt: Option<&str>,
    ) -> Vec<OsString> {
        let choice: Vec<OsString> = match opening {
            Opening::Resume(id) => vec!["--resume".into(), id.into()],
            Opening::Fresh(Some(id)) => vec!["--session-id".into(), id.into()],
            Opening::Fresh(None) => Vec::new(),
        };
        let mut parts = [choice, kept.flag_words()];
        // Put last, the id closes a list of values that would otherwise take the prompt too.
        if prompt.is_some() && self.flags.would_swallow_prompt(kept) {
            parts.reverse();
        }
        parts.concat().into_iter().chain(prompt.map(OsString::from)).collect()
    }

    fn named_conversation(&self, arguments: &Arguments) -> Option<String> {
        let resumed = arguments
            .value(&["-r", "--resume"])
            .filter(|_| arguments.find(&["--fork-session"]).is_none());
        Some(arguments.value(&["--session-id"]).or(resumed)?.to_str()?.to_owned())
    }

    fn assigns_ids(&self) -> bool {
        true
    }

    fn sign(&self, agent: &Agent, _: &dyn Fn() -> Option<String>) -> Sign {
        let has_folder = |name| stamp(&config_folder(agent.env, agent.cwd).join(name)).is_some();
        match pid_file(agent)
            .as_ref()
            .map(|(_, file)| (file["status"].as_str(), file["waitingFor"].as_str()))
        {
            Some((Some("busy"), _)) => Sign::Busy,
            Some((Some("waiting"), Some("dialog open"))) => Sign::Dialog,
            Some((Some("waiting"), _)) => Sign::Asking,
            Some((Some("shell"), _)) => Sign::Background,
            Some(_) => Sign::Idle,
            None if has_folder("sessions") => Sign::NotReady,
            None if has_folder("projects") => Sign::Unknown,
            None => Sign::Unseen,
        }
    }

    fn read_screen(&self, screen: &Screen) -> Shown {
        screen::claude(screen)
    }

    fn is_draft(&self, file: &Path) -> bool {
        base_name(file.as_os_str()).starts_with("claude-prompt-")
    }

    fn holder(&self, id: &str, cwd: &Path, env: &Environment, table: &Table) -> Option<Process> {
        fs::read_dir(config_folder(env, cwd).join("sessions")).ok()?.flatten().find_map(|entry| {
            let process = table
                .get(entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok()?)?
                .process;
            read_json(&entry.path())
                .filter(|file| file["sessionId"] == id && describes(file, process))
                .map(|_| process)
        })
    }

    fn claims(&self, agent: &Agent) -> bool {
        pid_file(agent).is_some_and(|(_, file)| {
            !file["procStart"].is_null()
                && file["kind"].as_str().is_none_or(|kind| kind == "interactive")
        })
    }

    fn tie(&self, agent: &Agent) -> Option<Tie> {
        let leads = |team: fs::DirEntry| {
            read_json(&team.path().join("config.json")).is_some_and(|team| {
                agent.processes.iter().any(|process| team["leadProcess"]["pid"] == process.pid)
                    && team["members"].as_array().is_some_and(|members| members.len() > 1)
            })
        };
        let teams = fs::read_dir(config_folder(agent.env, agent.cwd).join("teams"));
        if agent.arguments.find(&["--agent-id"]).is_some()
            || teams.into_iter().flatten().flatten().any(leads)
        {
            return Some(Tie::Team);
        }
        (!pid_file(agent)?.1["parkedJobId"].is_null()).then_some(Tie::ParkedJob)
    }

    /// It enters its worktree again by itself, after it has found the files that its flags name.
    fn start_folder(&self, agent: &Agent) -> Option<PathBuf> {
        let first = PathBuf::from(agent.env.get("PWD")?.expose());
        (agent.cwd.parent()?.ends_with(".claude/worktrees")
            && first.is_absolute()
            && first.is_dir())
        .then_some(first)
    }

    fn overrides(&self, agent: &Agent) -> Vec<Override> {
        self.settings.overrides(agent)
    }

    fn refused_key(&self, env: &Environment, cwd: &Path) -> Option<(&'static str, PathBuf)> {
        self.settings.refused_key(env, cwd)
    }

    fn key_question(&self, screen: &Screen) -> Option<bool> {
        screen::claude_key_question(screen)
    }

    fn read_once(&self, agent: &Agent) -> Vec<ReadOnce> {
        self.settings.read_once(agent)
    }

    fn running_version(&self, agent: &Agent) -> Option<String> {
        pid_file(agent)?.1["version"]
            .as_str()
            .filter(|text| is_conversation_id(text))
            .map(String::from)
    }

    fn folder_variables(&self) -> Vec<String> {
        vec![CONFIG_DIR.into()]
    }

    fn witness(&self, agent: &Agent) -> Option<PathBuf> {
        let expected = || {
            Some(
                config_folder(agent.env, agent.cwd)
                    .join(format!("sessions/{}.json", agent.processes.last()?.pid)),
            )
        };
        pid_file(agent).map(|(path, _)| path).or_else(expected)
    }

    fn cost_of_kill(&self) -> Option<&'static str> {
        Some("its permission mode is the one of its last message, which may allow more")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Word;

    fn parsed(typed: &str) -> Arguments {
        let words: Vec<_> = shlex::split(typed).unwrap().iter().map(Word::new).collect();
        Claude::new().flags.parse(&words)
    }

    fn resumed(typed: &str, prompt: Option<&str>) -> String {
        let (claude, opening) = (Claude::new(), Opening::Resume("ID".into()));
        let kept = parsed(typed).without(|flag| claude.flags.is_dropped(&flag.name));
        let arguments = claude.arguments(&kept, &opening, prompt);
        arguments.join("|".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_resume_keeps_flags_and_drops_the_prompt_and_what_chose_the_conversation() {
        for (typed, expected) in [
            ("'first task' --model opus", "--resume|ID|--model|opus"),
            ("--verbose task", "--resume|ID|--verbose"),
            ("-c -w tree --fork-session --session-id=X", "--resume|ID"),
            ("-r --model=opus", "--resume|ID|--model=opus"),
            ("--tools '' --add-dir a 'b c'", "--resume|ID|--tools||--add-dir|a|b c"),
            ("--system-prompt -terse task", "--resume|ID|--system-prompt|-terse"),
            ("--ide -- --not-a-flag", "--resume|ID|--ide"),
            ("'- a list item'", "--resume|ID"),
            ("--permission-mode plan", "--resume|ID|--permission-mode|plan"),
            (
                "--permission-mode bypassPermissions",
                "--resume|ID|--permission-mode|bypassPermissions",
            ),
            ("--newer value --ide", "--resume|ID|--newer|value|--ide"),
        ] {
            assert_eq!(resumed(typed, None), expected, "{typed}");
        }
    }

    #[test]
    fn a_prompt_never_follows_a_flag_that_could_take_it() {
        assert_eq!(resumed("--model opus", Some("go on")), "--resume|ID|--model|opus|go on");
        assert_eq!(resumed("--add-dir a", Some("go on")), "--add-dir|a|--resume|ID|go on");
        assert_eq!(resumed("--debug", Some("go on")), "--debug|--resume|ID|go on");
    }

    #[test]
    fn a_sentence_after_an_unknown_flag_is_ambiguous_unless_the_prompt_is_elsewhere() {
        assert_eq!(parsed("--newer 'fix the build'").ambiguous.as_deref(), Some("--newer"));
        assert_eq!(parsed("--newer 'a value' 'fix the build'").ambiguous, None);
        assert_eq!(parsed("--newer='a value'").ambiguous, None);
    }

    #[test]
    fn a_fork_does_not_name_its_own_conversation() {
        let named = |typed| Claude::new().named_conversation(&parsed(typed));
        assert_eq!(named("-r A").as_deref(), Some("A"));
        assert_eq!(named("-r A --fork-session"), None);
        assert_eq!(named("-r A --fork-session --session-id B").as_deref(), Some("B"));
    }
}
