//! Runs inside a pod's namespaces, and carries connections between its network and kubegale.
//!
//! A process with threads cannot enter a user namespace, so kubegale cannot do this itself.
//! `build.rs` compiles this file alone, and the library embeds the program.
//!
//! `relay FOLDER PORT PROGRAM [ARGUMENT]...` starts the relay, and then becomes PROGRAM. Connections
//! to PORT go to the socket `FOLDER/api`. A client of `FOLDER/ports` sends a port in two bytes, and
//! gets a 0 once it is connected. After the port 0 it sends a command, and gets a 0 if that succeeds.
//! A client of `FOLDER/listen` sends a 0 to close PORT or a 1 to open it, and gets that byte back.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    os::unix::{
        ffi::OsStrExt,
        net::{UnixListener, UnixStream},
        process::CommandExt,
    },
    path::Path,
    process::{Command, ExitCode, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

/// What has this variable is signalled and measured with the program, which the relay must not be.
const MARK: &str = "KUBEGALE_GROUP";
const SAVED_MARK: &str = "KUBEGALE_RELAY_OF";
/// How much of a probe command's output is kept for its error, and how much more is discarded.
const MAX_QUOTED_BYTES: u64 = 1000;
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

fn main() -> ExitCode {
    let outcome = match &Vec::from_iter(env::args_os().skip(1))[..] {
        [folder, port] => serve(Path::new(folder), port),
        [folder, port, program, arguments @ ..] => start([folder, port], program, arguments),
        _ => Ok(()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("kubegale could not start the container: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn start(settings: [&OsString; 2], program: &OsStr, arguments: &[OsString]) -> io::Result<()> {
    let (mut listening, told) = io::pipe()?;
    Command::new(env::current_exe()?)
        .args(settings)
        .env_remove(MARK)
        .env(SAVED_MARK, env::var_os(MARK).unwrap_or_default())
        .process_group(0)
        .stdout(told)
        .spawn()?;
    listening.read_exact(&mut [0])?;
    Err(Command::new(program).args(arguments).stdin(Stdio::null()).exec())
}

/// Ends when kubegale closes our standard input, as it does however it ends itself.
fn serve(folder: &Path, port: &OsStr) -> io::Result<()> {
    let port: u16 = port.to_string_lossy().parse().map_err(io::Error::other)?;
    let (api, control) = (folder.join("api"), UnixListener::bind(folder.join("listen"))?);
    let mut outbound = Some(Outbound::open(port, &api)?);
    let inbound = UnixListener::bind(folder.join("ports"))?;
    let mut handle_command = move |mut client: UnixStream| {
        let mut is_listening = [0];
        client.read_exact(&mut is_listening)?;
        match is_listening {
            [0] => outbound.take().map_or(Ok(()), Outbound::close)?,
            _ if outbound.is_none() => outbound = Some(Outbound::open(port, &api)?),
            _ => {}
        }
        client.write_all(&is_listening)
    };
    thread::spawn(move || {
        for client in control.incoming().flatten() {
            if let Err(error) = handle_command(client) {
                eprintln!("kubegale could not open or close the API server's port {port}: {error}");
            }
        }
    });
    thread::spawn(move || {
        for client in inbound.incoming().flatten() {
            thread::spawn(move || answer(client));
        }
    });
    println!();
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// The port that leads to the API server, while it accepts connections.
struct Outbound {
    port: u16,
    is_closing: Arc<AtomicBool>,
    acceptor: JoinHandle<()>,
}

impl Outbound {
    fn open(port: u16, api: &Path) -> io::Result<Self> {
        let (listener, api) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, api.to_owned());
        let is_closing = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_closing);
        let acceptor = thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !flag.load(Ordering::SeqCst))
            {
                let api = api.clone();
                thread::spawn(move || join(&client, &UnixStream::connect(api)?));
            }
        });
        Ok(Self { port, is_closing, acceptor })
    }

    /// Connections that are already open stay so.
    fn close(self) -> io::Result<()> {
        self.is_closing.store(true, Ordering::SeqCst);
        // This unblocks `accept`. It is refused if another client has done that first.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
        self.acceptor.join().map_err(|_| io::Error::other("the accepting thread panicked"))
    }
}

fn answer(mut client: UnixStream) -> io::Result<()> {
    let mut port = [0; 2];
    client.read_exact(&mut port)?;
    let outcome = match u16::from_be_bytes(port) {
        0 => run(&mut client).map(|()| None),
        port => TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(Some),
    };
    match outcome {
        Ok(server) => {
            client.write_all(&[0])?;
            server.map_or(Ok(()), |server| join(&server, &client))
        }
        Err(error) => write!(client, "\x01{error}"),
    }
}

/// Runs the command of a probe, whose words are separated by NUL.
fn run(client: &mut UnixStream) -> io::Result<()> {
    let mut line = Vec::new();
    client.read_to_end(&mut line)?;
    let mut words = line.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let (mut output, writer) = io::pipe()?;
    let mut child = Command::new(words.next().unwrap_or_default())
        .args(words)
        .env(MARK, env::var_os(SAVED_MARK).unwrap_or_default())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut quoted = Vec::new();
    (&mut output).take(MAX_QUOTED_BYTES).read_to_end(&mut quoted)?;
    // This closes the pipe, so a command that writes even more gets SIGPIPE.
    io::copy(&mut output.take(MAX_OUTPUT_BYTES), &mut io::sink())?;
    let status = child.wait()?;
    if status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("{status}: {}", String::from_utf8_lossy(&quoted).trim())))
}

fn join(tcp: &TcpStream, unix: &UnixStream) -> io::Result<()> {
    tcp.set_nodelay(true)?;
    let how =
        |copied: io::Result<u64>| if copied.is_ok() { Shutdown::Write } else { Shutdown::Both };
    thread::scope(|scope| {
        scope.spawn(|| unix.shutdown(how(io::copy(&mut &*tcp, &mut &*unix))));
        tcp.shutdown(how(io::copy(&mut &*unix, &mut &*tcp)))
    })
}
