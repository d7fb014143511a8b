//! Finds out where the API server gets the answer to a consistent list.

use crate::client::{Api, Call};

/// The API server has this series from its first try to answer such a list from its watch cache.
const SERIES: &str = "\napiserver_watch_cache_consistent_read_total{";
/// Before Kubernetes 1.31, this gate has the cache answer them, and no series shows it.
const ALPHA_GATE_IS_ON: &str = r#"{name="ConsistentListFromCache",stage="ALPHA"} 1"#;

/// `None` if the cluster does not let us see it.
pub(crate) async fn of_consistent_lists(api: &Api) -> Option<&'static str> {
    api.send(&Call::get("/api/v1/namespaces?fieldSelector=metadata.name%3Ddefault")).await.ok()?;
    let (metrics, _) = api.page("/metrics").await.ok()?;
    match [SERIES, ALPHA_GATE_IS_ON]
        .map(|it| memchr::memmem::find(&metrics, it.as_bytes()).is_some())
    {
        [true, _] => Some("from the watch cache"),
        [false, true] => None,
        [false, false] => Some("from etcd"),
    }
}
