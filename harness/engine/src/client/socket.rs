//! A connection that closes without making the API server log an error.
//!
//! If a socket is closed while a watch's event is on its way, the server's next write fails with a
//! broken pipe. So only our half is shut, and what the server still sends is read and dropped.

use std::{
    io::{self, IoSlice, Read as _},
    net::Shutdown,
    os::fd::AsFd,
    pin::Pin,
    task::{Context, Poll},
    thread,
    time::Duration,
};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::{
    client::legacy::connect::{Connected, Connection},
    rt::TokioIo,
};
use tokio::net::TcpStream;

/// A server that ignores the shutdown is cut off after this silence, or after so many bytes.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_DRAINED: u64 = 64 << 20;

pub(super) struct Socket(pub(super) TokioIo<TcpStream>);

impl Socket {
    fn drain(&self) -> io::Result<()> {
        let socket = std::net::TcpStream::from(self.0.inner().as_fd().try_clone_to_owned()?);
        socket.shutdown(Shutdown::Write)?;
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let drain = move || io::copy(&mut socket.take(MOST_DRAINED), &mut io::sink());
        thread::Builder::new().spawn(drain).map(drop)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // One that has broken has nothing left to read.
        let _ = self.drain();
    }
}

impl Connection for Socket {
    fn connected(&self) -> Connected {
        self.0.connected()
    }
}

impl Read for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, into)
    }
}

impl Write for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
