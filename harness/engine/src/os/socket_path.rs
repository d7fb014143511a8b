//! Addresses a Unix socket whose path may be longer than `sun_path` allows.

use std::{
    fs::File,
    io,
    os::{fd::AsRawFd, unix::fs::symlink},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

/// `sun_path` has 108 bytes on Linux and 104 on macOS, including the terminating NUL.
const MAX_PATH_BYTES: usize = 103;
const OPEN_FILES: &str = "/proc/self/fd";

/// A path to pass to `bind` or `connect`. It is valid until it is dropped.
pub(crate) struct SocketPath {
    path: PathBuf,
    _open_directory: Option<File>,
    _link_directory: Option<TempDir>,
}

impl SocketPath {
    /// The directory of `socket` must exist.
    pub(crate) fn new(socket: &Path) -> io::Result<Self> {
        match socket.parent().zip(socket.file_name()) {
            Some((directory, name)) if socket.as_os_str().len() > MAX_PATH_BYTES => {
                if Path::new(OPEN_FILES).is_dir() {
                    Self::from_descriptor(directory, name.as_ref())
                } else {
                    Self::from_link(directory, name.as_ref())
                }
            }
            _ => Ok(Self { path: socket.into(), _open_directory: None, _link_directory: None }),
        }
    }

    fn from_descriptor(directory: &Path, name: &Path) -> io::Result<Self> {
        let directory = File::open(directory)?;
        let path = Path::new(OPEN_FILES).join(directory.as_raw_fd().to_string()).join(name);
        Ok(Self { path, _open_directory: Some(directory), _link_directory: None })
    }

    /// For a system without `/proc`. The link is not in `TMPDIR`, since that is what is too long.
    fn from_link(directory: &Path, name: &Path) -> io::Result<Self> {
        let link_directory = tempfile::tempdir_in("/tmp")?;
        let link = link_directory.path().join("link");
        symlink(std::path::absolute(directory)?, &link)?;
        let path = link.join(name);
        Ok(Self { path, _open_directory: None, _link_directory: Some(link_directory) })
    }

    /// It is no `AsRef<Path>`, since a function that took it by value could drop it before its use.
    pub(crate) fn as_path(&self) -> &Path {
        &self.path
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_socket_in_a_long_directory_accepts_connections() {
        let root = tempfile::tempdir().unwrap();
        let directory = root.path().join("d".repeat(200));
        std::fs::create_dir(&directory).unwrap();
        let socket = directory.join("socket");
        assert!(UnixListener::bind(&socket).is_err());

        let _listener = UnixListener::bind(SocketPath::new(&socket).unwrap().as_path()).unwrap();
        assert!(socket.exists());
        UnixStream::connect(SocketPath::new(&socket).unwrap().as_path()).unwrap();
        UnixStream::connect(
            SocketPath::from_link(&directory, "socket".as_ref()).unwrap().as_path(),
        )
        .unwrap();
        assert!(socket.exists(), "removing the link must leave its target");
    }
}
