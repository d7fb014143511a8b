//! What the history holds of the machine's load, of each client's calls, and of failovers.

use serde::{Deserialize, Serialize};

/// The name of kubegale's own process, with the fakes and the observer in it.
pub const HARNESS: &str = "kubegale";

/// What was used since the sample before.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineSample {
    /// The time since the sample before.
    pub millis: u64,
    /// Over all the machine's processors, whoever used them.
    pub busy_millis: u64,
    pub idle_millis: u64,
    pub processes: Vec<ProcessSample>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProcessSample {
    pub name: String,
    pub cpu_millis: u64,
    /// Resident at this moment.
    pub bytes: u64,
}

/// The answers of one kind that a client has had since it started, by its own count.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CallCount {
    pub client: String,
    /// HTTP's, so a list and a watch are `GET`.
    pub method: String,
    pub code: u16,
    pub count: u64,
}

/// The passing of a Lease from one replica of a process to another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failover {
    pub process: String,
    pub lease: String,
    /// When the leader was sent its signal.
    pub since: super::Moment,
    /// The pod that led.
    pub from: String,
    /// `None` if no other took over.
    pub to: Option<String>,
}
