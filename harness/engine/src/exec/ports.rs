//! Finds where a process serves its metrics or its profiles.

use std::{collections::HashSet, time::Duration};

use bytes::Bytes;
use kubegale_model::scenario::Address;

use super::{Environment, running::Instance};
use crate::{
    client::{Api, ApiError, Call, Identity},
    observe::Page,
    os::procfs,
};

/// For a scrape. A port that is only tried gets half, since it may speak another protocol.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
/// controller-runtime's and kubebuilder's defaults.
const USUAL_PORTS: [u16; 2] = [8080, 8443];

#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    /// A measure needs them, so each port is tried, until this finds them on a page.
    Metrics(&'a (dyn Fn(&Page<'_>) -> bool + Sync)),
    /// Only the diagnosis does, so no port is disturbed unless it is known for metrics.
    WorkQueues,
    Profiles,
}

pub(super) struct Endpoint {
    pub(super) api: Api,
    pub(super) path: String,
    pub(super) is_tls: bool,
}

/// A search among the ports of one process, from its start to its end.
#[derive(Default)]
pub(super) struct Search {
    /// The ports that have no such page.
    ruled_out: HashSet<u16>,
    last_problem: Option<String>,
}

impl Search {
    pub(super) async fn find(
        &mut self,
        wanted: Wanted<'_>,
        instance: &Instance,
        environment: &Environment,
    ) -> Result<Endpoint, String> {
        let Instance { process, title: name, .. } = instance;
        let (key, given, usual_path) = match wanted {
            Wanted::Profiles => ("pprof", &process.pprof, "/debug/pprof/"),
            Wanted::Metrics(_) | Wanted::WorkQueues => ("metrics", &process.metrics, "/metrics"),
        };

        let candidates = match given.as_ref().and_then(|it| it.parse::<Address>().ok()) {
            Some(address) => vec![address],
            None => self.open_ports(wanted, key, instance),
        };
        let (mut second_best, patience) =
            (None, if given.is_some() { PATIENCE } else { PATIENCE / 2 });
        for Address { is_tls, host, port, path } in candidates {
            // On an existing cluster, our identity is the user's, which the process must not get.
            let identity = match environment.connection().tenancy.is_owner() {
                true => environment.control_plane.observer.clone(),
                false => Identity::from_kubeconfig(&instance.folder.join("kubeconfig"), None)
                    .await
                    .map_err(|it| it.to_string())?,
            };
            // A Go server logs an error when it is asked in plain text on a port for TLS.
            let is_likely_tls = port % 1000 == 443;
            for is_tls in is_tls.map_or(vec![is_likely_tls, !is_likely_tls], |it| vec![it]) {
                let (url, path) = (
                    format!("http{}://{host}:{port}", if is_tls { "s" } else { "" }),
                    path.as_deref().unwrap_or(usual_path),
                );
                let uri = url.parse().map_err(|_| format!("{url} is no URL"))?;
                let endpoint = Endpoint {
                    api: identity
                        .at_loopback(uri)
                        .connect_in(&instance.network)
                        .map_err(|it| it.to_string())?,
                    path: path.to_owned(),
                    is_tls,
                };
                let answer =
                    tokio::time::timeout(patience, endpoint.api.send(&Call::page(path))).await;
                let answer = answer.unwrap_or(Err(ApiError::NoAnswer(format!(
                    "no answer in {} s",
                    patience.as_secs()
                ))));
                let code = answer.as_ref().map_or_else(ApiError::code, |_| Some(200));
                match answer.map_err(describe).and_then(|body| is_it(wanted, &body)) {
                    Ok(true) => return Ok(endpoint),
                    Ok(false) => {
                        second_best.get_or_insert(endpoint);
                        break;
                    }
                    // The other scheme has said more.
                    Err(_)
                        if is_tls != is_likely_tls
                            && code.is_none()
                            && self.last_problem.is_some() => {}
                    Err(problem) => self.last_problem = Some(format!("{url}{path}: {problem}")),
                }
                if code == Some(404) {
                    self.ruled_out.insert(port);
                }
                if code.is_some_and(|it| it != 400) {
                    break;
                }
            }
        }
        let nowhere =
            || format!("{name} was seen to listen on no port of loopback: give its `{key}`");
        second_best.ok_or_else(|| self.last_problem.clone().unwrap_or_else(nowhere))
    }

    /// The likeliest first.
    fn open_ports(
        &self,
        wanted: Wanted<'_>,
        word: &str,
        Instance { process, group, ports, replica, .. }: &Instance,
    ) -> Vec<Address> {
        // A port that the pod names for this spares the others a call that they would log as an error.
        let declared = Vec::from_iter(ports.iter().filter(|it| it.0.contains(word)).map(|it| it.1));
        let settings = process
            .command
            .windows(2)
            .map(|it| it.join("="))
            .chain(process.env.iter().map(|(name, it)| format!("{name}={it}")));
        let settings = Vec::from_iter(settings.filter(|it| it.to_lowercase().contains(word)));
        let is_named = |port: u16| {
            declared.contains(&port)
                || settings.iter().any(|it| {
                    it.split(|c: char| !c.is_ascii_digit()).any(|it| it.parse() == Ok(port))
                })
        };
        let is_worth_a_try = |port| {
            !self.ruled_out.contains(&port)
                && (declared.is_empty() || declared.contains(&port))
                && (!matches!(wanted, Wanted::WorkQueues)
                    || is_named(port)
                    || USUAL_PORTS.contains(&port))
        };
        let mut open = procfs::listeners(*group, replica.is_some(), is_worth_a_try);
        open.sort_by_key(|it| (!is_named(it.port()), !USUAL_PORTS.contains(&it.port()), it.port()));
        open.iter().filter_map(|it| it.to_string().parse().ok()).collect()
    }
}

/// False for a page of metrics that lacks those that are asked for.
fn is_it(wanted: Wanted<'_>, body: &Bytes) -> Result<bool, String> {
    let text = String::from_utf8_lossy(body);
    match wanted {
        Wanted::Profiles if text.contains("goroutine") => Ok(true),
        Wanted::Profiles => Err("this is not Go's index of profiles".to_owned()),
        Wanted::Metrics(has_any) => Page::parse(&text).map(|page| has_any(&page)),
        Wanted::WorkQueues => Page::parse(&text).map(|_| true),
    }
}

/// The body of a refusal is left out, since it can repeat our token.
pub(super) fn describe(error: ApiError) -> String {
    error.code().map_or_else(|| error.to_string(), |code| format!("it answered {code}"))
}
