//! The ways into and out of a pod's network. The relay's source describes the other end.

use std::{
    io,
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional},
    net::{TcpStream, UnixListener, UnixStream},
};

use crate::os::socket_path::SocketPath;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Where the ports of a process are.
#[derive(Debug, Clone)]
pub(crate) enum Network {
    Machine,
    Pod(Relay),
}

impl Network {
    /// Connects to a port of its loopback.
    pub(crate) async fn dial(&self, port: u16) -> io::Result<Box<dyn Duplex>> {
        Ok(match self {
            Self::Machine => Box::new(on_loopback(port).await?),
            Self::Pod(relay) => Box::new(relay.dial(port).await?),
        })
    }
}

async fn on_loopback(port: u16) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    stream.set_nodelay(true).map(|()| stream)
}

/// The folder with the sockets of one pod's relay.
#[derive(Debug, Clone)]
pub(crate) struct Relay(PathBuf);

impl Relay {
    pub(crate) fn in_folder(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub(super) fn folder(&self) -> &Path {
        &self.0
    }

    pub(crate) fn has_started(&self) -> bool {
        self.0.join("ports").exists()
    }

    /// Listens at once. The future carries the pod's connections to the API server at `port`.
    pub(crate) fn carry_out(
        &self,
        port: u16,
    ) -> io::Result<impl Future<Output = io::Result<!>> + use<>> {
        let listener = UnixListener::bind(SocketPath::new(&self.0.join("api"))?.as_path())?;
        Ok(async move {
            loop {
                let (mut client, _) = listener.accept().await?;
                tokio::spawn(async move {
                    copy_bidirectional(&mut client, &mut on_loopback(port).await?).await
                });
            }
        })
    }

    /// Opens or closes the pod's port that leads to the API server.
    pub(crate) async fn set_listening(&self, is_listening: bool) -> io::Result<()> {
        let mut stream = self.connect_socket("listen").await?;
        stream.write_u8(is_listening.into()).await?;
        stream.read_u8().await.map(drop)
    }

    pub(crate) async fn dial(&self, port: u16) -> io::Result<UnixStream> {
        let mut stream = self.ask(port).await?;
        accepted(&mut stream).await.map(|()| stream)
    }

    /// Runs a command among the container's mounts. The error has what it printed.
    pub(crate) async fn run(&self, command: &[String]) -> io::Result<()> {
        let mut stream = self.ask(0).await?;
        stream.write_all(command.join("\0").as_bytes()).await?;
        stream.shutdown().await?;
        accepted(&mut stream).await
    }

    async fn ask(&self, port: u16) -> io::Result<UnixStream> {
        let mut stream = self.connect_socket("ports").await?;
        stream.write_u16(port).await.map(|()| stream)
    }

    async fn connect_socket(&self, name: &str) -> io::Result<UnixStream> {
        let path = SocketPath::new(&self.0.join(name))?;
        UnixStream::connect(path.as_path()).await
    }
}

async fn accepted(stream: &mut UnixStream) -> io::Result<()> {
    const LONGEST_COMPLAINT: u64 = 1000;
    if stream.read_u8().await? == 0 {
        return Ok(());
    }
    let mut complaint = Vec::new();
    stream.take(LONGEST_COMPLAINT).read_to_end(&mut complaint).await?;
    Err(io::Error::other(String::from_utf8_lossy(&complaint).into_owned()))
}
