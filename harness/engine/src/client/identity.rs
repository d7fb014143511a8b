//! Credentials, and the clients that are made from them.

use std::{path::Path, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{
            Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo},
};
use kube::{
    client::ConfigExt,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

use super::{Api, Counter, multiplex, socket::Socket};
use crate::{
    error::{Context, Error, Result},
    os::{pki, sandbox::Network},
};

/// A silent connection is probed this often, and is dead after three probes with no answer.
const KEEPALIVE: Duration = Duration::from_secs(5);
/// Where an API server is, and who we are to it.
#[derive(Clone)]
pub(crate) struct Identity {
    config: kube::Config,
    counter: Counter,
    is_guest: bool,
}

impl Identity {
    pub(super) fn new(config: kube::Config) -> Self {
        Self { config, counter: Counter::default(), is_guest: false }
    }

    pub(crate) async fn from_kubeconfig(path: &Path, context: Option<String>) -> Result<Self> {
        let action = format!("read {}", path.display());
        let kubeconfig = Kubeconfig::read_from(path).could_not(&action)?;
        let has_proxy = names_a_proxy(&kubeconfig, context.as_ref());
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.could_not(&action)?;
        // kube takes up HTTPS_PROXY even for loopback.
        if !has_proxy {
            config.proxy_url = None;
        }
        Ok(Self::new(config))
    }

    /// For a cluster that is not ours, which can be far away and can ask us to come back later.
    pub(crate) fn as_guest(&self) -> Self {
        Self { is_guest: true, ..self.clone() }
    }

    pub(crate) fn of_this_pod() -> Result<Self> {
        kube::Config::incluster().map(Self::new).could_not("read the pod's ServiceAccount")
    }

    /// A kubeconfig for the same server, with `token` in place of our credentials.
    pub(crate) fn kubeconfig_with(&self, token: &str, namespace: &str) -> Value {
        let authorities = self
            .config
            .root_cert
            .iter()
            .flatten()
            .map(|der| pem::Pem::new("CERTIFICATE", der.clone()));
        let authorities = BASE64_STANDARD.encode(pem::encode_many(&Vec::from_iter(authorities)));
        let mut cluster = json!({
            "server": self.config.cluster_url.to_string().trim_end_matches('/'),
            "certificate-authority-data": Some(authorities).filter(|it| !it.is_empty()),
            "insecure-skip-tls-verify": self.config.accept_invalid_certs,
            "tls-server-name": self.config.tls_server_name,
            "proxy-url": self.config.proxy_url.as_ref().map(Uri::to_string),
        });
        // The Python client raises an exception for a key whose value is null.
        if let Some(fields) = cluster.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "kubegale",
            "contexts": [{"name": "kubegale", "context": {"cluster": "kubegale", "user": "kubegale", "namespace": namespace}}],
            "clusters": [{"name": "kubegale", "cluster": cluster}],
            "users": [{"name": "kubegale", "user": {"token": token}}],
        })
    }

    pub(crate) fn kube_client(&self) -> Result<kube::Client> {
        pki::crypto_provider();
        kube::Client::try_from(self.config.clone()).could_not("make a client")
    }

    pub(crate) fn with_token(&self, token: String) -> Self {
        let mut config = self.config.clone();
        config.auth_info = AuthInfo { token: Some(token.into()), ..AuthInfo::default() };
        Self { config, ..self.clone() }
    }

    pub(crate) fn with_certificate(&self, credential: &pki::Credential) -> Self {
        let mut identity = self.anonymous();
        let ours = &mut identity.config.auth_info;
        ours.client_certificate_data = Some(BASE64_STANDARD.encode(&credential.certificate));
        ours.client_key_data = Some(BASE64_STANDARD.encode(&credential.key).into());
        identity
    }

    /// For a program on this machine, whose certificate can be any. Over TLS it gets our token.
    pub(crate) fn at_loopback(&self, url: Uri) -> Self {
        let token =
            self.config.auth_info.token.clone().filter(|_| url.scheme_str() == Some("https"));
        let mut config = kube::Config::new(url);
        (config.accept_invalid_certs, config.auth_info.token) = (true, token);
        // With no authority at all, the system's would be loaded.
        config.root_cert.clone_from(&self.config.root_cert);
        Self::new(config)
    }

    /// Like [`at_loopback`](Self::at_loopback), with `headers` and no credentials.
    pub(crate) fn for_probe(&self, url: Uri, headers: &[(String, String)]) -> Self {
        let mut identity = self.at_loopback(url);
        identity.config.auth_info.token = None;
        identity.config.headers = headers
            .iter()
            .filter_map(|(name, value)| name.parse().ok().zip(value.parse().ok()))
            .collect();
        identity
    }

    /// The API server's port.
    pub(crate) fn port(&self) -> u16 {
        self.config.cluster_url.port_u16().unwrap_or(443)
    }

    /// The same, at another port of loopback.
    pub(crate) fn at_port(&self, port: u16) -> Result<Self> {
        let mut identity = self.clone();
        identity.config.cluster_url =
            format!("https://127.0.0.1:{port}").parse().could_not("spell an address")?;
        Ok(identity)
    }

    /// With no credentials, for calls that bring their own.
    pub(crate) fn anonymous(&self) -> Self {
        let mut identity = self.clone();
        identity.config.auth_info = AuthInfo::default();
        identity
    }

    /// Like [`connect`](Self::connect), to a program in `network`.
    pub(crate) fn connect_in(&self, network: &Network) -> Result<Api> {
        let Network::Pod(relay) = network else { return self.connect() };
        pki::crypto_provider();
        let (relay, port) = (relay.clone(), self.port());
        self.connect_through(tower::service_fn(move |_: Uri| {
            let relay = relay.clone();
            async move { relay.dial(port).await.map(TokioIo::new) }
        }))
    }

    /// Has its calls counted under this name.
    pub(crate) fn counted_as(&self, client: &'static str) -> Self {
        Self { counter: self.counter.for_client(client), ..self.clone() }
    }

    /// A client with connections of its own, for use on one runtime.
    pub(crate) fn connect(&self) -> Result<Api> {
        pki::crypto_provider();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        tcp.set_keepalive_interval(Some(KEEPALIVE));
        tcp.set_keepalive_retries(Some(3));
        let tcp = tcp.map_response(Socket);
        let Some(proxy) = self.config.proxy_url.clone() else { return self.connect_through(tcp) };
        let login = proxy.authority().and_then(|it| Some(it.as_str().rsplit_once('@')?.0));
        let login = login.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
        match proxy.scheme_str() {
            Some("socks5") => {
                let mut socks = SocksV5::new(proxy, tcp);
                if let Some((user, password)) = login.as_ref().and_then(|it| it.split_once(':')) {
                    socks = socks.with_auth(user.into(), password.into());
                }
                self.connect_through(socks)
            }
            Some("http" | "https") => {
                let tls = self.config.rustls_https_connector_with_connector(tcp);
                let mut tunnel = Tunnel::new(proxy, tls.could_not("set up TLS")?);
                if let Some(login) = login {
                    let header = format!("Basic {}", BASE64_STANDARD.encode(login));
                    tunnel = tunnel.with_auth(header.parse().could_not("log in to the proxy")?);
                }
                self.connect_through(tunnel)
            }
            _ => Err(Error::bad_input("`proxy-url` must begin with http, https or socks5")),
        }
    }

    /// A client whose calls and watches all share one HTTP/2 connection, as a kubelet's do.
    pub(crate) fn connect_multiplexed(&self) -> Result<Api> {
        let connection = multiplex::service(&self.config)?;
        let service = ServiceBuilder::new().layer(self.config.base_uri_layer()).service(connection);
        Ok(self.api(BoxCloneSyncService::new(service)))
    }

    fn api(&self, service: super::Service) -> Api {
        Api {
            service,
            counter: self.counter.clone(),
            is_guest: self.is_guest,
            is_patient: false,
            retries: None,
        }
    }

    fn connect_through<C>(&self, connector: C) -> Result<Api>
    where
        C: Service<Uri, Future: Send, Error: Into<BoxError>> + Clone + Send + Sync + 'static,
        C::Response: hyper::rt::Read + hyper::rt::Write + Connection + Unpin + Send,
    {
        let tls =
            self.config.rustls_https_connector_with_connector(connector).could_not("set up TLS")?;
        let service = ServiceBuilder::new()
            .layer(self.config.base_uri_layer())
            .option_layer(self.config.auth_layer().could_not("load the credentials")?)
            .layer(self.config.extra_headers_layer().could_not("read whom to impersonate")?)
            .map_err(BoxError::from)
            .service(Client::builder(TokioExecutor::new()).build(tls));
        Ok(self.api(BoxCloneSyncService::new(service)))
    }
}

fn names_a_proxy(kubeconfig: &Kubeconfig, context: Option<&String>) -> bool {
    let proxy = || {
        let name = context.or(kubeconfig.current_context.as_ref())?;
        let context = kubeconfig.contexts.iter().find(|it| it.name == *name)?.context.as_ref()?;
        let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster)?;
        cluster.cluster.as_ref()?.proxy_url.as_ref()
    };
    proxy().is_some_and(|url| !url.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubeconfig_has_only_the_keys_that_are_set() {
        let mut config = kube::Config::new("https://127.0.0.1:6443".parse().unwrap());
        let kubeconfig = Identity::new(config.clone()).kubeconfig_with("token", "default");
        assert!(!kubeconfig.to_string().contains("null"), "{kubeconfig}");
        config.tls_server_name = Some("api".into());
        let kubeconfig = Identity::new(config).kubeconfig_with("token", "default");
        assert_eq!(kubeconfig["clusters"][0]["cluster"]["tls-server-name"], "api");
    }
}
