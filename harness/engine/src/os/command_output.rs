//! Runs a short command, and returns a bounded amount of its output.

use std::{
    io,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use tokio::io::{AsyncRead, AsyncReadExt};

use crate::error::{Context, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Enough for what a component on kind logs in a long phase.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;
const MAX_MESSAGE_BYTES: u64 = 1 << 20;

/// Returns the standard output of `command`, which must succeed.
pub(crate) async fn output(command: Command) -> Result<Vec<u8>> {
    capture_output(command, MAX_OUTPUT_BYTES).await
}

async fn capture_output(command: Command, max_bytes: u64) -> Result<Vec<u8>> {
    let mut words = vec![command.get_program()];
    words.extend(command.get_args().take(2));
    let shown = words.join(" ".as_ref()).display().to_string();
    let mut command = tokio::process::Command::from(command);
    command.kill_on_drop(true).stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = async {
        let mut child = command.spawn()?;
        let stdout = read_bounded(child.stdout.take(), max_bytes);
        let stderr = read_bounded(child.stderr.take(), MAX_MESSAGE_BYTES);
        tokio::try_join!(child.wait(), stdout, stderr)
    };
    let action = format!("run `{shown}`");
    let (status, stdout, stderr) =
        tokio::time::timeout(TIMEOUT, run).await.could_not(&action)?.could_not(&action)?;
    if !status.success() {
        let message = String::from_utf8_lossy(&stderr);
        return Err(Error::environment(format!("`{shown}` failed ({status}): {}", message.trim())));
    }
    Ok(stdout)
}

async fn read_bounded(
    stream: Option<impl AsyncRead + Unpin>,
    max_bytes: u64,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream
        && stream.take(max_bytes).read_to_end(&mut bytes).await? as u64 == max_bytes
    {
        return Err(io::Error::other(format!(
            "its output reached the limit of {} MiB",
            max_bytes >> 20
        )));
    }
    Ok(bytes)
}

/// Reads `Kubernetes v1.34.3` and `etcd Version: 3.4.16`.
pub(crate) async fn version_of(program: &Path) -> Result<String> {
    let mut command = Command::new(program);
    command.arg("--version").stdin(Stdio::null());
    let output = capture_output(command, MAX_MESSAGE_BYTES).await?;
    let output = String::from_utf8_lossy(&output);
    let mut words = output.split_whitespace().map(|word| word.trim_start_matches('v'));
    Ok(words
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()))
        .unwrap_or("unknown")
        .to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn endless_output_on_either_stream_is_an_error() {
        for script in ["exec yes", "exec yes >&2"] {
            let mut command = Command::new("sh");
            command.args(["-c", script]);
            let error = capture_output(command, 1 << 20).await.unwrap_err();
            assert!(
                error.to_string().ends_with("its output reached the limit of 1 MiB"),
                "{error}"
            );
        }
    }
}
