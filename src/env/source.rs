//! Where values come from, and reading them within limits.

use std::{
    fmt,
    fs::File,
    io::{
        IsTerminal, Read, {self},
    },
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::unix::pipe,
    time::timeout,
};

use super::{Declared, Diagnostic, parse};

/// The most bytes that a source may hold, over all its files.
pub const MAX_SOURCE: usize = 1 << 20;
/// Long enough to unlock a password manager.
const PATIENCE: Duration = Duration::from_secs(30);

/// Where a session's values are declared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// Env files, JSON files or named pipes. Later ones win.
    Files(Vec<PathBuf>),
    /// A shell command that prints an env file or a JSON object.
    Command {
        /// Given to `/bin/sh -c`.
        script: String,
        /// The folder in which it runs.
        cwd: PathBuf,
    },
    /// Other sources. Later ones win.
    Layers(Vec<Source>),
    /// Some of the variables that a new interactive login shell exports.
    Shell {
        /// The shell.
        program: PathBuf,
        /// The names to take. The shell inherits none of them.
        names: Vec<String>,
    },
}

/// Why a source could not be read. `what` names the file or command, and nothing quotes its text.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says it")]
pub enum SourceError {
    #[error("cannot read {what}: {error}")]
    Unreadable { what: String, error: io::Error },
    #[error("{what}: {diagnostic}")]
    Invalid { what: String, diagnostic: Diagnostic },
    #[error("{what} brings the source over 1 MiB; check that it is an env file")]
    TooLarge { what: String },
    #[error("{what} did not finish within 30 s; if it is a password manager, unlock it")]
    Timeout { what: String },
    #[error("{what} failed ({status}); run it by hand to see why")]
    Failed { what: String, status: ExitStatus },
}

impl Source {
    /// Reads the source afresh. A command runs on this process's environment, and its stderr goes
    /// to ours only if that is a terminal.
    pub async fn read(&self) -> Result<Declared, SourceError> {
        let files = match self {
            Self::Files(files) => files,
            Self::Layers(layers) => {
                let mut all = Declared::default();
                for layer in layers {
                    all.overlay(&Box::pin(layer.read()).await?);
                }
                return Ok(all);
            }
            Self::Shell { program, names } => {
                let what = self.to_string();
                let exported = async {
                    let (bytes, status) = super::shell::exported(program, ENOUGH).await?;
                    Ok((bytes, Some(status)))
                };
                return match within_limits(&what, MAX_SOURCE, exported).await? {
                    (bytes, Some(status)) if bytes.is_empty() => {
                        Err(SourceError::Failed { what, status })
                    }
                    (bytes, _) => {
                        let all = super::Environment::from_block(&bytes);
                        let named =
                            names.iter().filter_map(|name| Some((name, all.get(name)?.expose())));
                        Ok(Declared { values: named.collect(), ..Declared::default() })
                    }
                };
            }
            Self::Command { script, cwd } => {
                let what = self.to_string();
                return match within_limits(&what, MAX_SOURCE, run(script, cwd)).await? {
                    (_, Some(status)) if !status.success() => {
                        Err(SourceError::Failed { what, status })
                    }
                    (bytes, _) => parse(&bytes)
                        .map_err(|diagnostic| SourceError::Invalid { what, diagnostic }),
                };
            }
        };
        let (mut all, mut room) = (Declared::default(), MAX_SOURCE);
        for path in files {
            let what = path.display().to_string();
            let (bytes, _) =
                within_limits(&what, room, async { Ok((read_file(path).await?, None)) }).await?;
            room -= bytes.len();
            let locate = |diagnostic| Diagnostic { file: Some(path.clone()), ..diagnostic };
            let layer = parse(&bytes)
                .map_err(|error| SourceError::Invalid { what, diagnostic: locate(error) })?;
            if layer.values.is_empty() && files.len() > 1 {
                all.warn_of_empty_layer(Some(path.clone()));
            }
            all.values.overlay(&layer.values);
            all.warnings.extend(layer.warnings.into_iter().map(locate));
        }
        Ok(all)
    }

    /// Whether reading it asks another program, which may be slow or prompt a person.
    pub fn is_on_demand(&self) -> bool {
        match self {
            Self::Files(files) => files.iter().any(|path| is_pipe(path)),
            Self::Command { .. } | Self::Shell { .. } => true,
            Self::Layers(layers) => layers.iter().any(Self::is_on_demand),
        }
    }

    /// Its paths, or the first word of its command, since the rest may hold a password.
    pub fn label(&self) -> String {
        match self {
            Self::Files(files) => {
                let paths: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
                paths.join(" + ")
            }
            Self::Layers(layers) => layers.iter().map(Self::label).collect::<Vec<_>>().join(" + "),
            Self::Shell { program, .. } => program.display().to_string(),
            Self::Command { script, .. } => {
                let words = shlex::split(script).unwrap_or_default();
                // After `A=$(echo`, the next word is still part of the assignment.
                let mut plain = words.iter().take_while(|word| !word.contains(['(', '`', '{']));
                plain.find(|word| !word.contains('=')).map_or("sh", String::as_str).to_owned()
            }
        }
    }

    /// What it is made of, from the bottom up. That is itself alone, unless it is [`Self::Layers`].
    pub fn layers(&self) -> &[Self] {
        if let Self::Layers(layers) = self { layers } else { std::slice::from_ref(self) }
    }

    /// Its own files, if it has any, and not those of its [layers](Self::layers).
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Self::Files(files) => files,
            Self::Command { .. } | Self::Layers(_) | Self::Shell { .. } => &[],
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(_) | Self::Layers(_) => f.write_str(&self.label()),
            Self::Shell { .. } => write!(f, "a new {}", self.label()),
            Self::Command { .. } => write!(f, "the command `{} ...`", self.label()),
        }
    }
}

/// The bytes read, and how the command ended, if there was one.
type Fetched = (Vec<u8>, Option<ExitStatus>);

async fn within_limits(
    what: &str,
    room: usize,
    fetch: impl Future<Output = io::Result<Fetched>>,
) -> Result<Fetched, SourceError> {
    let what = what.to_owned();
    match timeout(PATIENCE, fetch).await {
        Err(_) => Err(SourceError::Timeout { what }),
        Ok(Err(error)) => Err(SourceError::Unreadable { what, error }),
        Ok(Ok((bytes, _))) if bytes.len() > room => Err(SourceError::TooLarge { what }),
        Ok(Ok(fetched)) => Ok(fetched),
    }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// One byte past the limit is enough to know that it was passed.
const ENOUGH: u64 = MAX_SOURCE as u64 + 1;

async fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if is_pipe(path) {
        return read_stream(pipe::OpenOptions::new().open_receiver(path)?).await;
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(ENOUGH).read_to_end(&mut bytes)?;
    Ok(bytes)
}

async fn read_stream(stream: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(ENOUGH).read_to_end(&mut bytes).await?;
    Ok(bytes)
}

async fn run(script: &str, cwd: &Path) -> io::Result<Fetched> {
    // A log that collects our stderr must not collect a secret manager's.
    let terminal = |is_one: bool| if is_one { Stdio::inherit() } else { Stdio::null() };
    let mut child = tokio::process::Command::new("/bin/sh")
        .args(["-c", script])
        .current_dir(cwd)
        .stdin(terminal(io::stdin().is_terminal()))
        .stdout(Stdio::piped())
        .stderr(terminal(io::stderr().is_terminal()))
        .kill_on_drop(true)
        .spawn()?;
    let bytes = read_stream(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?).await?;
    let status = if bytes.len() > MAX_SOURCE { None } else { Some(child.wait().await?) };
    Ok((bytes, status))
}
