//! How values reach a pane without passing through tmux, a file or a command line.
//!
//! The pane runs `loop launch CHANNEL TICKET RECORD`. That connects to the roll's socket and sends
//! its version, its ticket and the environment that tmux gave it. The roll answers with the folder,
//! environment and command. The launcher execs, which closes the socket, or writes why it could not.
//!
//! The socket is abstract: it has no path to outgrow 108 bytes, and a killed roll leaves no file.
//! Anyone can connect to such a socket, so each side checks the other's uid before it sends a byte.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    ffi::{OsStr, OsString},
    io::{
        Read, Write, {self},
    },
    net::Shutdown,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            ffi::OsStrExt,
            net::{
                SocketAddr, {self},
            },
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    sync::oneshot,
};

use crate::{argv::LAUNCH, env::Environment, process::Stat};

/// The file may have been upgraded since the roll began.
pub const VERSION: u8 = 2;
/// The one argument on which `loop` prints that.
pub const VERSION_QUESTION: &str = "launcher-version";
/// More than Linux lets any process have as its environment.
const MAX_HELLO: u64 = 16 << 20;

/// The launcher's version, ticket and environment. It is framed by COBS, and so ends at the first zero.
type Hello<'a> = (u8, &'a str, &'a [u8]);
/// The folder, environment and command. A umask follows, which an earlier release neither sends nor reads.
type Instructions<'a> = (OsString, &'a [u8], Vec<OsString>);

/// What to run.
pub struct Order {
    pub cwd: PathBuf,
    pub env: Environment,
    pub argv: Vec<OsString>,
    pub umask: Option<u32>,
}
impl Order {
    /// Returns only if the program could not be run.
    pub fn exec(&self) -> io::Error {
        let Some((program, args)) = self.argv.split_first() else {
            return io::ErrorKind::InvalidInput.into();
        };
        self.umask.map(|mask| rustix::process::umask(rustix::fs::Mode::from_bits_truncate(mask)));
        std::process::Command::new(program)
            .args(args)
            .current_dir(&self.cwd)
            .env_clear()
            .envs(self.env.expose())
            .exec()
    }
}

/// The launcher's side. Returns `None` if no roll answers, and otherwise only with why the exec failed.
pub fn ask_and_exec(channel: &OsStr, ticket: &OsStr, own: &Environment) -> Option<io::Error> {
    let mut stream =
        net::UnixStream::connect_addr(&SocketAddr::from_abstract_name(channel.as_bytes()).ok()?)
            .ok()?;
    if rustix::net::sockopt::socket_peercred(&stream).ok()?.uid != rustix::process::getuid() {
        return None;
    }
    let (hello, mut answer): (Hello, _) =
        ((VERSION, ticket.to_str()?, &own.expose_block()), Vec::new());
    stream.write_all(&postcard::to_stdvec_cobs(&hello).ok()?).ok()?;
    stream.read_to_end(&mut answer).ok()?;
    let ((cwd, env, argv), rest): (Instructions, _) = postcard::take_from_bytes(&answer).ok()?;
    let umask = postcard::from_bytes(rest).unwrap_or(None);
    let error = Order { cwd: cwd.into(), env: Environment::from_block(env), argv, umask }.exec();
    let _ = stream.write_all(error.to_string().as_bytes());
    let _ = stream.shutdown(Shutdown::Both);
    Some(error)
}

/// The roll's side.
pub struct Channel {
    name: String,
    listener: UnixListener,
    issued: Cell<u64>,
    awaited: RefCell<HashMap<String, oneshot::Sender<Launcher>>>,
}

/// The right of one launcher to be answered. It lapses when dropped.
pub struct Ticket {
    pub argv: Vec<OsString>,
    pub arrival: oneshot::Receiver<Launcher>,
}

/// A launcher that awaits its order.
pub struct Launcher {
    pub stat: Stat,
    /// What tmux or the shell gave it. `None` if it speaks another version.
    pub env: Option<Environment>,
    stream: UnixStream,
}

impl Channel {
    pub fn open() -> io::Result<Self> {
        let name = format!("loop-{:016x}", uuid::Uuid::new_v4().as_u64_pair().0);
        let listener = net::UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            name,
            listener: UnixListener::from_std(listener)?,
            issued: Cell::new(0),
            awaited: RefCell::default(),
        })
    }

    pub fn issue(&self, program: &Path, record: &Path) -> Ticket {
        self.issued.update(|issued| issued + 1);
        let (number, (sender, arrival)) = (self.issued.get().to_string(), oneshot::channel());
        let argv = [
            program.as_os_str(),
            LAUNCH.as_ref(),
            self.name.as_ref(),
            number.as_ref(),
            record.as_os_str(),
        ]
        .map(OsString::from);
        self.awaited.borrow_mut().insert(number, sender);
        Ticket { argv: argv.into(), arrival }
    }

    /// Hands each launcher to the holder of its ticket, for as long as it is polled.
    pub async fn serve(&self) -> std::convert::Infallible {
        let mut greeting = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => greeting.push(self.greet(stream)),
                    // Out of descriptors: the launcher waits in the backlog until some are free.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(10)).await,
                },
                Some(_) = greeting.next() => {}
            }
        }
    }

    async fn greet(&self, mut stream: UnixStream) -> Option<()> {
        let peer = stream
            .peer_cred()
            .ok()
            .filter(|peer| peer.uid() == rustix::process::getuid().as_raw())?;
        let mut hello = Vec::new();
        BufReader::new((&mut stream).take(MAX_HELLO)).read_until(0, &mut hello).await.ok()?;
        let (version, ticket, env): Hello = postcard::from_bytes_cobs(&mut hello).ok()?;
        let env = (version == VERSION).then(|| Environment::from_block(env));
        let launcher = Launcher { stat: Stat::read(peer.pid()?)?, env, stream };
        self.awaited.borrow_mut().remove(ticket)?.send(launcher).ok()
    }
}

impl Launcher {
    /// Sends the order, and waits for the exec. The error is why that failed.
    pub async fn order(mut self, order: &Order) -> Result<(), String> {
        let answer: Instructions =
            (order.cwd.clone().into(), &order.env.expose_block(), order.argv.clone());
        let message =
            postcard::to_stdvec(&(answer, order.umask)).map_err(|error| error.to_string())?;
        let mut complaint = String::new();
        let exchange = async {
            self.stream.write_all(&message).await?;
            self.stream.shutdown().await?;
            self.stream.read_to_string(&mut complaint).await
        };
        match exchange.await {
            Ok(0) => Ok(()),
            Ok(_) => Err(complaint),
            Err(error) => Err(error.to_string()),
        }
    }
}
