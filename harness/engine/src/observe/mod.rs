//! Gathers the evidence: watches, logs and the API server's metrics. It judges nothing.

mod audit;
mod autoscalers;
mod census;
mod exposition;
mod feed;
mod gauge;
mod history_file;
mod logs;
mod measured;
mod object_watch;
mod recorder;
mod scrape;
mod secrets;
mod series;
mod services;
mod statuses;
mod usage;
mod watches;
mod workloads;

pub(crate) use audit::{AuditCursor, Clients};
pub(crate) use census::CensusTaker;
pub(crate) use exposition::Page;
pub(crate) use gauge::{Followed, Gauge};
pub(crate) use logs::LogCursor;
pub(crate) use measured::MeasureWatch;
pub(crate) use object_watch::{ObjectWatch, Scope, absence};
pub(crate) use recorder::{HistoryWriter, Recorder, header};
pub(crate) use scrape::{api_events, calls_of, webhook_event};
pub(crate) use secrets::SecretWatch;
pub(crate) use series::PageReader;
pub(crate) use usage::{Meter, Meters};
pub(crate) use watches::observe;
