//! From flags, the environment and config files to an [`App`], in one place.

use std::{
    ffi::OsStr,
    fs::{OpenOptions, TryLockError},
    io::{BufReader, IsTerminal},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    rc::Rc,
};

use tokio_util::sync::CancellationToken;

use super::global::Global;
use crate::{
    control::{Recorder, Server, Transcript},
    env::Source,
    failure::{Failure, Result},
    harness::Harnesses,
    model::{Caller, Options, Progress, Settings},
    roll::{Context, tools::own_program::is_this_program},
    secrecy::Withholding,
    site::Site,
    store::{Config, Events, Rule, State, Tuning, resolve},
    the_loop::{Deployment, describe_rule},
    tmux::Tmux,
};

/// All that a tmux client needs in order to run. It sends its whole environment to the server.
const FOR_TMUX: [&str; 6] =
    ["PATH", "LANG", "LC_ALL", "LC_CTYPE", "LOCALE_ARCHIVE", "LD_LIBRARY_PATH"];

/// What every command is run with.
pub struct App {
    pub site: Site,
    pub settings: Settings,
}

impl App {
    /// Flags beat the config.
    pub fn options(&self, flags: Tuning) -> Options {
        Options { tuning: flags.or(&self.settings.config.restart), ..Options::default() }
    }

    pub fn context<'a>(
        &'a self,
        options: &'a Options,
        progress: &'a dyn Progress,
        cancel: &'a CancellationToken,
    ) -> Context<'a> {
        Context { site: &self.site, settings: &self.settings, options, progress, cancel }
    }
}

/// The config files in force.
pub struct Configs {
    pub own: Option<PathBuf>,
    pub the_loop: Option<PathBuf>,
    /// A the-loop config that nobody named, in the working folder.
    pub nearby: Option<PathBuf>,
}

pub fn caller() -> Result<Caller> {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let unknown =
        |error| Failure::refusal(format!("cannot find loop's own program: {error}"), "mount /proc");
    Ok(Caller {
        env: std::env::vars_os().collect(),
        // A shell may sit in a folder that has been removed.
        cwd: std::env::current_dir().unwrap_or_else(|_| "/".into()),
        home: home.ok_or_else(|| Failure::refusal("HOME is not a full path", "set it"))?,
        program: installed_program().map_err(unknown)?,
    })
}

/// The path by which `loop` was run. A package manager's link outlives the version that it leads to.
pub fn installed_program() -> std::io::Result<PathBuf> {
    let typed = std::env::args_os().next().unwrap_or_default();
    let path = std::env::var_os("PATH");
    let found = which::which_in(typed, path, std::env::current_dir().unwrap_or_default()).ok();
    let found = found.and_then(|path| std::path::absolute(path).ok());
    found.filter(|path| is_this_program(path)).map_or_else(std::env::current_exe, Ok)
}

fn variable<'a>(caller: &'a Caller, name: &str) -> Option<&'a Path> {
    caller
        .env
        .get(name)
        .map(|value| Path::new(value.expose()))
        .filter(|value| !value.as_os_str().is_empty())
}

/// Our folder under the one that an XDG variable names.
fn xdg(caller: &Caller, name: &str) -> Option<PathBuf> {
    Some(variable(caller, name).filter(|folder| folder.is_absolute())?.join("loop"))
}

fn absolute(caller: &Caller, path: &Path) -> PathBuf {
    resolve(path, &caller.cwd, &caller.home)
}

/// The socket that `tmux` itself would pick.
pub fn socket(global: &Global, caller: &Caller) -> Result<PathBuf> {
    let current = variable(caller, "TMUX")
        .and_then(|tmux| tmux.as_os_str().as_bytes().split(|&byte| byte == b',').next());
    let current = current
        .filter(|path| !path.is_empty() && global.socket_name.is_none())
        .map(|path| Path::new(OsStr::from_bytes(path)));
    if let Some(path) = global.socket.as_deref().or(current).map(|path| absolute(caller, path)) {
        // State is kept by socket, so one socket must have one name.
        let real = path
            .parent()
            .and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)));
        return Ok(path.canonicalize().ok().or(real).unwrap_or(path));
    }
    let uid = rustix::process::getuid().as_raw();
    let base = variable(caller, "TMUX_TMPDIR")
        .into_iter()
        .chain([Path::new("/tmp")])
        .find_map(|folder| folder.canonicalize().ok());
    let folder = base.unwrap_or_else(|| "/tmp".into()).join(format!("tmux-{uid}"));
    if folder
        .symlink_metadata()
        .is_ok_and(|folder| folder.uid() != uid || folder.mode() & 0o007 != 0)
    {
        return Err(Failure::refusal(
            format!("other users can use {}", folder.display()),
            "make it yours alone, as tmux requires",
        ));
    }
    Ok(folder.join(global.socket_name.as_deref().unwrap_or("default".as_ref())))
}

fn configs(global: &Global, caller: &Caller) -> Configs {
    let is_own =
        |path: &&Path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
    let given = global.config.as_deref();
    let named = |given: Option<&Path>, name| {
        given.or(variable(caller, name)).map(|path| absolute(caller, path))
    };
    // Ours can name commands, so it is never picked up from the working folder.
    let own = || {
        Some(
            xdg(caller, "XDG_CONFIG_HOME")
                .unwrap_or_else(|| caller.home.join(".config/loop"))
                .join("config.toml"),
        )
        .filter(|path| path.exists())
    };
    let within =
        |folder: &Path| Some(folder.join(".the-loop/cli-config.yaml")).filter(|path| path.exists());
    let the_loop = named(given.filter(|path| !is_own(path)), "THE_LOOP_CLI_CONFIG");
    let is_home = caller.home.canonicalize().is_ok_and(|home| home == caller.cwd);
    Configs {
        own: named(given.filter(is_own), "LOOP_CONFIG").or_else(own),
        nearby: within(&caller.cwd).filter(|_| the_loop.is_none() && !is_home),
        the_loop: the_loop.or_else(|| within(&caller.home)),
    }
}

pub fn app(global: &Global) -> Result<App> {
    let caller = caller()?;
    let socket = socket(global, &caller)?;
    let state = State::find(
        xdg(&caller, "XDG_STATE_HOME").as_deref(),
        &caller.home.join(".local/state/loop"),
        &socket,
    );
    let configs = configs(global, &caller);
    assemble(global, caller, socket, state, configs)
}

pub fn assemble(
    global: &Global,
    caller: Caller,
    socket: PathBuf,
    state: State,
    configs: Configs,
) -> Result<App> {
    let config =
        configs.own.map(|path| Config::load(&path, &caller.home)).transpose()?.unwrap_or_default();
    let load = |path: PathBuf| Deployment::load(&path, &caller.cwd, &caller.home);
    let (mut own, mut nearby) =
        (configs.the_loop.map(load).transpose()?, configs.nearby.map(load).transpose()?);
    if let Some(folder) = &global.registry_dir {
        let missing = || {
            Failure::refusal(
                "--registry-dir needs a the-loop deployment, and none was found",
                "name its cli-config.yaml with --config",
            )
        };
        nearby.as_mut().or(own.as_mut()).ok_or_else(missing)?.registry = absolute(&caller, folder);
    }
    let harnesses = Harnesses::new(&config.harnesses);
    let given_source = match (&global.env_file[..], &global.env_command) {
        _ if global.from_shell => {
            let program = variable(&caller, "SHELL").ok_or_else(|| {
                Failure::refusal("SHELL is not set", "set it to your shell's path")
            })?;
            Some(Source::Shell { program: program.into(), names: harnesses.key_variables() })
        }
        ([], None) => None,
        ([], Some(script)) => {
            Some(Source::Command { script: script.clone(), cwd: caller.cwd.clone() })
        }
        (files, None) => {
            Some(Source::Files(files.iter().map(|file| absolute(&caller, file)).collect()))
        }
        (_, Some(_)) => {
            return Err(Failure::refusal(
                "--env-file and --env-command are both given",
                "choose one",
            ));
        }
    };
    let for_tmux = FOR_TMUX
        .iter()
        .filter_map(|&name| Some((name.into(), caller.env.get(name)?.expose().to_owned())));
    let own_deployment = own.map(Rc::new);
    let deployment = nearby.map(Rc::new).or(own_deployment.clone());
    let log_of = |deployment: &Option<Rc<Deployment>>| {
        deployment.as_ref().map_or_else(|| Some(state.events()), |found| found.event_log.clone())
    };
    let events = Events::new(log_of(&own_deployment), log_of(&deployment), config.on_event.clone());
    let server = Server::new(socket).client_environment(for_tmux.collect());
    let tmux = Tmux::new(server, global.record.as_deref().map(recorder).transpose()?);

    Ok(App {
        site: Site::new(tmux, state, events),
        settings: Settings { config, deployment, own_deployment, harnesses, given_source, caller },
    })
}

fn recorder(path: &Path) -> Result<Recorder> {
    let is_other = |file| matches!(Transcript::new(BufReader::new(file)).next(), Some(Err(damage)) if damage.line == 1);
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && std::fs::File::open(path).is_ok_and(is_other)
    {
        return Err(Failure::refusal(
            format!("{} exists, and is no recording", path.display()),
            "give --record another name",
        ));
    }
    let unwritable = |error| Failure::unwritable(path, error);
    let file = OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
        .map_err(unwritable)?;
    if path.is_file() {
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Failure::refusal(
                format!("another loop is recording to {}", path.display()),
                "give --record another name",
            ));
        }
        file.set_len(0).map_err(unwritable)?;
    } else if path.metadata().is_ok_and(|file| file.file_type().is_fifo()) || file.is_terminal() {
        super::spool::begin().map_err(unwritable)?;
        return Ok(Recorder::new(Withholding(super::spool::Spooled(file.into()))));
    }
    Ok(Recorder::new(Withholding(file)))
}

/// Says which of the-loop's rules applies, where there is a deployment with an env file.
pub fn announce_rule(app: &App, rule: Option<Rule>, console: &super::console::Console) {
    let Some(deployment) = app
        .settings
        .deployment
        .as_ref()
        .filter(|deployment| deployment.source.is_some() || rule == Some(Rule::Passthrough))
    else {
        return;
    };
    console.say(describe_rule(rule));
    for name in &deployment.passthrough.refused {
        console.warning(format!("{name} is a credential of the-loop's own, and is not passed through; remove it from env.sessionPassthrough"));
    }
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(4).enable_all().build();
    runtime
        .map_err(|error| {
            Failure::refusal(format!("cannot start: {error}"), "check the limit on open files")
        })?
        .block_on(work)
}
