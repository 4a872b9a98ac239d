//! Getting along with tmux-resurrect, through the hooks that it reads from tmux options.
//!
//! It would save the watcher's private session, and restores differently into a server that has one.

use std::{ffi::OsStr, fs, path::Path, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{
    argv::quote,
    control::{Command, DEADLINE, PRIVATE_SESSION_PREFIX},
    failure::{Failure, Result},
    model::Settings,
    roll::tools::own_program::runnable,
    site::Site,
    store::Role,
};

/// The hidden subcommand that the hooks run. It also marks an option's value as ours.
const SUBCOMMAND: &str = "resurrect-hook";
/// A restore that has not ended by now has failed.
const LONGEST_RESTORE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    PreRestoreAll,
    PostRestoreAll,
    PostSaveLayout,
}

const HOOKS: [Hook; 3] = [Hook::PreRestoreAll, Hook::PostRestoreAll, Hook::PostSaveLayout];

impl Hook {
    fn option(self) -> String {
        format!("@resurrect-hook-{self}")
    }

    /// Where the operator's own hook is kept meanwhile.
    fn spare(self) -> String {
        format!("@loop-own-{self}")
    }
}

/// Plain calls keep the operator's hooks out of a recording.
async fn call(site: &Site, command: Command) -> String {
    let output = site.tmux.server.call(&command).await.ok().flatten();
    output
        .map(|output| String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
        .unwrap_or_default()
}

async fn show(site: &Site, option: &str) -> String {
    call(site, Command::new("show-options").word("-gqv").arg(option)).await
}

/// Copied inside tmux, since some versions escape what they print.
fn copy(from: &str, to: &str) -> Command {
    Command::new("set-option").word("-gF").arg(to).arg(format!("#{{{from}}}"))
}

fn unset(option: &str) -> Command {
    Command::new("set-option").word("-gu").arg(option)
}

/// `loop`, for this server and config, as shell code.
async fn invocation(site: &Site, settings: &Settings) -> String {
    let installed = &settings.caller.program;
    let program = runnable(installed).await.unwrap_or_else(|_| installed.clone());
    let config = settings.config.path.iter().flat_map(|path| [Path::new("-c"), path]);
    let words = [&program, Path::new("-S"), site.tmux.server.socket()].into_iter().chain(config);
    let words: Vec<_> = words.map(Path::to_string_lossy).collect();
    shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default()
}

/// Puts our hooks in place of any of the operator's, which ours then run.
pub async fn install(site: &Site, settings: &Settings) {
    for hook in HOOKS {
        let (ours, now) = (
            format!("{} {SUBCOMMAND} {hook}", invocation(site, settings).await),
            show(site, &hook.option()).await,
        );
        let set = Command::new("set-option").word("-g").arg(hook.option()).arg(&ours);
        if !now.contains(SUBCOMMAND) {
            call(site, copy(&hook.option(), &hook.spare()).then(set)).await;
        } else if now != ours {
            call(site, set).await;
        }
    }
}

pub async fn uninstall(site: &Site) {
    for hook in HOOKS {
        let (option, spare) = (hook.option(), hook.spare());
        if show(site, &option).await.contains(SUBCOMMAND) {
            call(
                site,
                if show(site, &spare).await.is_empty() {
                    unset(&option)
                } else {
                    copy(&spare, &option)
                },
            )
            .await;
        }
        call(site, unset(&spare)).await;
    }
}

pub fn is_restoring(site: &Site) -> bool {
    let marked = site.restore_mark().metadata().and_then(|file| file.modified());
    marked
        .is_ok_and(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()) < LONGEST_RESTORE)
}

/// Does our part of a hook. Gives the shell code that is still to run: the operator's own hook, and
/// after a restore the return of the fleet.
pub async fn run(
    site: &Site,
    settings: &Settings,
    hook: Hook,
    file: Option<&OsStr>,
) -> (Result<()>, String) {
    let mut code = show(site, &hook.spare()).await;
    if let Some(file) = file.filter(|_| !code.is_empty()) {
        code += &format!(" {}", quote(file));
    }
    let done = match hook {
        Hook::PreRestoreAll => step_aside(site).await,
        Hook::PostSaveLayout => file.map_or(Ok(()), |file| strip_file(file.as_ref())),
        Hook::PostRestoreAll => {
            if show(site, "@loop-restore").await == "on" {
                let complain =
                    "tmux display-message 'loop could not bring every agent back; see loop status'";
                code = format!(
                    "(\n{code}\n:)\n({} start --all --in-place || {complain}) >/dev/null 2>&1 </dev/null &",
                    invocation(site, settings).await
                );
            }
            let _ = fs::remove_file(site.restore_mark());
            Ok(())
        }
    };
    (done, code)
}

/// Asks the watcher to detach, and waits until it has.
async fn step_aside(site: &Site) -> Result<()> {
    let Some(watcher) = site.holder(Role::Watch) else { return Ok(()) };
    fs::write(site.restore_mark(), "\n")
        .map_err(|error| Failure::unwritable(&site.restore_mark(), error))?;
    let (own, deadline) =
        (format!("{PRIVATE_SESSION_PREFIX}{}-", watcher.pid), Instant::now() + DEADLINE);
    // Twice in a row, since it may have been just about to attach.
    let mut looks_without = 0;
    while looks_without < 2 && Instant::now() < deadline {
        sleep(Duration::from_millis(50)).await;
        let sessions = call(site, Command::new("list-sessions").word("-F").word("#S")).await;
        looks_without = if sessions.contains(&own) { 0 } else { looks_without + 1 };
    }
    Ok(())
}

fn strip_file(file: &Path) -> Result<()> {
    let strip = || fs::write(file, without_private_sessions(&fs::read(file)?));
    strip().map_err(|error| Failure::unwritable(file, error))
}

/// Each line has a kind and then a session, separated by tabs. `state` has the client's session and its last.
fn without_private_sessions(saved: &[u8]) -> Vec<u8> {
    let is_ours = |field: &[u8]| field.starts_with(PRIVATE_SESSION_PREFIX.as_bytes());
    let lines = saved
        .split(|&byte| byte == b'\n')
        .map(|line| line.split(|&byte| byte == b'\t').collect::<Vec<_>>());
    let kept = lines.filter_map(|mut fields| {
        if fields[0] == b"state" {
            fields.iter_mut().filter(|field| is_ours(field)).for_each(|field| *field = b"");
        }
        (!fields.get(1).is_some_and(|session| is_ours(session))).then(|| fields.join(&b'\t'))
    });
    kept.collect::<Vec<_>>().join(&b'\n')
}
