//! Copies the logs of the daemon's pods into the fake node's log.

use std::{io::Write, path::Path};

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::{
    client::{Api, Call, names::SYSTEM_NAMESPACE},
    error::{Context, Error, Result},
    os::process::log_streams,
};

pub(super) struct ShardLogs(Mutex<Vec<Shard>>);

#[derive(Clone, Default)]
struct Shard {
    /// The lines that have been copied. A daemon logs little.
    copied: Bytes,
    /// Its restarts by the end of the boot. Until the cluster's network is up, it has to try again.
    restarts_at_boot: Option<Value>,
}

impl ShardLogs {
    pub(super) fn new(shards: u16) -> Self {
        Self(Mutex::new(vec![Shard::default(); shards.into()]))
    }

    /// An error means that some lines may be missing. Those of the other shards are still copied.
    pub(super) async fn copy(&self, api: &Api, to: &Path) -> Result<()> {
        let mut shards = self.0.lock().await;
        let copies = shards.iter_mut().enumerate().map(async |(index, shard)| {
            let name = format!("kubegale-node-{index}");
            let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/pods/{name}");
            let log = api.send(&Call::get(format!("{path}/log"))).await;
            let log = log.could_not(format!("read the log of the pod {name}"))?;
            let (new, is_continuous) = take_new_lines(&mut shard.copied, log);
            log_streams(to)?.0.write_all(&new).could_not(format!("write {}", to.display()))?;
            let pod: Value = api.must(Call::get(path)).await?;
            let restarts = &pod["status"]["containerStatuses"][0]["restartCount"];
            if is_continuous
                && shard.restarts_at_boot.get_or_insert_with(|| restarts.clone()) == restarts
            {
                return Ok(());
            }
            Err(Error::environment(format!("the pod {name} was restarted, or its log was rotated")))
        });
        futures::future::join_all(copies).await.into_iter().collect()
    }
}

/// Returns the whole lines that `log` adds to `copied`, and whether it still begins with those.
fn take_new_lines(copied: &mut Bytes, mut log: Bytes) -> (Bytes, bool) {
    log.truncate(memchr::memrchr(b'\n', &log).map_or(0, |end| end + 1));
    let is_continuous = log.starts_with(copied);
    let new = log.slice(if is_continuous { copied.len() } else { 0 }..);
    *copied = log;
    (new, is_continuous)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_taken_once_and_a_log_that_began_again_is_noticed() {
        let mut copied = Bytes::new();
        let mut take = |log: &'static str| take_new_lines(&mut copied, log.into());
        assert_eq!(take("one\ntw"), ("one\n".into(), true));
        assert_eq!(take("one\ntwo\n"), ("two\n".into(), true));
        assert_eq!(take("a longer new start\n"), ("a longer new start\n".into(), false));
    }
}
