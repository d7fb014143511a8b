//! Counts the answers that kubegale's own clients get.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use http::Method;
use kubegale_model::history::{CallCount, HARNESS};

type Counts = BTreeMap<(&'static str, &'static str, u16), u64>;

/// Clones share their counts.
#[derive(Clone, Default)]
pub(crate) struct Counter {
    client: &'static str,
    counts: Arc<Mutex<Counts>>,
}

impl Counter {
    pub(super) fn for_client(&self, client: &'static str) -> Self {
        Self { client, counts: Arc::clone(&self.counts) }
    }

    pub(super) fn add(&self, method: &Method, code: u16) {
        let method = ["GET", "POST", "PUT", "PATCH", "DELETE"]
            .into_iter()
            .find(|it| method == *it)
            .unwrap_or_default();
        *self
            .counts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry((self.client, method, code))
            .or_default() += 1;
    }

    pub(crate) fn read(&self) -> Vec<CallCount> {
        let counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let read = counts.iter().map(|(&(client, method, code), &count)| CallCount {
            client: format!("{HARNESS} {}", if client.is_empty() { "steps" } else { client }),
            method: method.to_owned(),
            code,
            count,
        });
        read.collect()
    }
}
