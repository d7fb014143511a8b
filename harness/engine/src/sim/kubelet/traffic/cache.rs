//! One watch for each Secret and ConfigMap that the pods of a node name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use serde::{Deserialize, de::IgnoredAny};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use super::mounts::ADMISSION;
use crate::{
    client::{
        Api, Change, Identity, RateLimit,
        objects::{Meta, Object},
    },
    sim::kubelet::{pods::Source, task::Task},
};

/// An API server takes 100 streams on a connection by default. client-go then opens another.
const WATCHES_PER_CONNECTION: usize = 80;

/// A Secret or a ConfigMap, without its values.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::sim::kubelet) struct Keys {
    data: BTreeMap<String, IgnoredAny>,
    binary_data: BTreeMap<String, IgnoredAny>,
}

impl Keys {
    /// Only a volume can show the binary data of a ConfigMap.
    pub(in crate::sim::kubelet) fn has(&self, key: &str, is_for_a_volume: bool) -> bool {
        self.data.contains_key(key) || (is_for_a_volume && self.binary_data.contains_key(key))
    }
}

/// Declares a kind with these fields, each at its number in protobuf.
macro_rules! watched {
    ($kind:ident: immutable = $immutable:literal $(, binary_data = $binary:literal)?) => {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct $kind {
            #[serde(alias = "1")]
            metadata: Meta,
            #[serde(alias = "2")]
            data: BTreeMap<String, IgnoredAny>,
            $(#[serde(alias = $binary)])?
            binary_data: BTreeMap<String, IgnoredAny>,
            #[serde(alias = $immutable)]
            immutable: bool,
        }

        impl Object for $kind {
            fn meta(&self) -> &Meta {
                &self.metadata
            }
        }

        impl From<$kind> for (Keys, bool) {
            fn from($kind { data, binary_data, immutable, .. }: $kind) -> Self {
                (Keys { data, binary_data }, immutable)
            }
        }
    };
}
watched!(ConfigMap: immutable = "4", binary_data = "3");
watched!(Secret: immutable = "5");

/// `None` if there is no such object, and an error until the first list has come.
type Known = Result<Option<Arc<Keys>>, String>;

/// Its watch ends when the last pod lets go of it.
pub(super) struct Cached {
    pub(super) state: watch::Receiver<Known>,
    _watch: Task,
}

pub(super) struct Cache {
    identity: Identity,
    limit: RateLimit,
    /// Each watch holds the connection that it is on, and so they can be counted.
    connections: Mutex<Vec<Arc<Api>>>,
    /// By the path of the watch.
    objects: Mutex<HashMap<String, Weak<Cached>>>,
}

impl Cache {
    pub(super) fn new(identity: Identity, first: &Api, limit: RateLimit) -> Self {
        Self {
            identity,
            limit,
            connections: vec![Arc::new(first.clone())].into(),
            objects: Mutex::default(),
        }
    }

    pub(super) fn hold(&self, source: Source, namespace: &str, name: &str) -> Arc<Cached> {
        let name = percent_encoding::utf8_percent_encode(name, NOT_IN_A_NAME);
        let path = format!(
            "/api/v1/namespaces/{namespace}/{}s?fieldSelector=metadata.name%3D{name}",
            source.kind()
        );
        let mut objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = objects.get(&path).and_then(Weak::upgrade) {
            return cached;
        }
        objects.retain(|_, it| it.strong_count() > 0);
        let (known, state) = watch::channel(Err("its list has had no answer".to_owned()));
        let watch = match source {
            Source::Secret => Task::spawn(follow::<Secret>(self.connection(), path.clone(), known)),
            Source::ConfigMap => {
                Task::spawn(follow::<ConfigMap>(self.connection(), path.clone(), known))
            }
        };
        let cached = Arc::new(Cached { state, _watch: watch });
        objects.insert(path, Arc::downgrade(&cached));
        cached
    }

    fn connection(&self) -> Arc<Api> {
        let mut all = self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(free) = all.iter().find(|it| Arc::strong_count(it) <= WATCHES_PER_CONNECTION) {
            return Arc::clone(free);
        }
        let another =
            self.identity.connect_multiplexed().expect("the first was made in the same way");
        Arc::clone(all.push_mut(another.limited(self.limit.clone()).into()))
    }
}

/// The API server does not check the names that a pod's volumes give.
const NOT_IN_A_NAME: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// Ends when the object is seen to be immutable.
async fn follow<T: Object + serde::de::DeserializeOwned + Into<(Keys, bool)>>(
    api: Arc<Api>,
    path: String,
    known: watch::Sender<Known>,
) {
    sleep(ADMISSION).await;
    let is_final = Notify::new();
    let watch = api.reflect(&path, |change: Change<T>| {
        let object = match change {
            Change::Listed(all) => all.into_iter().next(),
            Change::Applied(object) => Some(object),
            Change::Deleted(_) => None,
            Change::Broke(error) if known.borrow().is_err() => {
                return drop(known.send_replace(Err(error.to_string())));
            }
            Change::Broke(_) | Change::Watching => return,
        };
        let (keys, is_immutable) = object.map(Into::into).unzip();
        drop(known.send_replace(Ok(keys.map(Arc::new))));
        if is_immutable == Some(true) {
            is_final.notify_one();
        }
    });
    tokio::select! {
        biased;
        () = is_final.notified() => {}
        never = watch => never,
    }
}
