//! The keys and kubeconfigs of a local control plane, and the flags that point to them.

use std::path::Path;

use base64::{Engine, prelude::BASE64_STANDARD};
use kubegale_model::base::names::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER};
use serde_json::json;

use super::KUBECONFIG;
use crate::{
    error::Result,
    os::{
        pki,
        pki::{Authority, Credential},
        private_dir::write_secret,
    },
};

const LOOPBACK: &[&str] = &["127.0.0.1", "localhost"];
const PROXY_USER: &str = "front-proxy-client";

#[derive(Clone, Copy)]
pub(super) struct Ports {
    pub(super) etcd: u16,
    pub(super) etcd_peer: u16,
    pub(super) api: u16,
    pub(super) controllers: u16,
    pub(super) scheduler: u16,
}

/// Four authorities, so that no API client's certificate opens etcd or a kubelet, or passes for the
/// proxy. Returns the one that kubelets are to trust. If the controller manager `signs`, it gets a key.
pub(super) fn write(dir: &Path, ports: Ports, signs: bool) -> Result<String> {
    let save = |name: &str, contents: &str| write_secret(&dir.join(name), contents);
    let authority = |name: &str, holder: &str, hosts: &[&str]| -> Result<Authority> {
        let authority = Authority::new(&format!("kubegale-{name}-ca"))?;
        let Credential { certificate, key } = authority.issue(holder, None, hosts)?;
        save(&format!("{name}-ca.crt"), &authority.certificate())?;
        save(&format!("{name}.crt"), &certificate)?;
        save(&format!("{name}.key"), &key)?;
        Ok(authority)
    };
    let etcd = authority("etcd", ETCD, LOOPBACK)?;
    authority("proxy", PROXY_USER, &[])?;
    let kubelets = authority("kubelet", API_SERVER, &[])?;
    let cluster = authority("api", API_SERVER, LOOPBACK)?;
    if signs {
        save("api-ca.key", &cluster.credential().key)?;
    }

    let (private, public) = pki::signing_keys()?;
    save("tokens.key", &private)?;
    save("tokens.pub", &public)?;

    let admin = ("kubegale-admin", Some("system:masters"));
    for (file, authority, (user, group), port) in [
        (KUBECONFIG, &cluster, admin, ports.api),
        ("controllers.kubeconfig", &cluster, ("system:kube-controller-manager", None), ports.api),
        ("scheduler.kubeconfig", &cluster, ("system:kube-scheduler", None), ports.api),
        (&endpoint_file(CONTROLLER_MANAGER), &cluster, admin, ports.controllers),
        (&endpoint_file(SCHEDULER), &cluster, admin, ports.scheduler),
        (&endpoint_file(ETCD), &etcd, admin, ports.etcd),
    ] {
        let Credential { certificate, key } = authority.issue(user, group, &[])?;
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "kubegale",
            "contexts": [{"name": "kubegale", "context": {"cluster": "kubegale", "user": user}}],
            "clusters": [{"name": "kubegale", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": BASE64_STANDARD.encode(authority.certificate()),
            }}],
            "users": [{"name": user, "user": {
                "client-certificate-data": BASE64_STANDARD.encode(certificate),
                "client-key-data": BASE64_STANDARD.encode(key),
            }}],
        });
        save(file, &format!("{kubeconfig:#}\n"))?;
    }
    Ok(kubelets.certificate())
}

/// The kubeconfig that leads to a component's own port.
pub(super) fn endpoint_file(component: &str) -> String {
    format!("{component}.endpoint")
}

/// The addresses and credentials of a component that runs in the folder of [`write`].
pub(super) fn wiring(component: &str, ports: Ports) -> Vec<String> {
    let Ports { etcd, etcd_peer, api, controllers, scheduler } = ports;
    // With no kubeconfig to ask about rights, only an administrator gets past /healthz.
    let serving = "--bind-address=127.0.0.1 --client-ca-file=api-ca.crt --tls-cert-file=api.crt --tls-private-key-file=api.key";
    let flags = match component {
        ETCD => format!(
            "--data-dir=etcd --logger=zap --enable-grpc-gateway=false
             --listen-client-urls=https://127.0.0.1:{etcd} --advertise-client-urls=https://127.0.0.1:{etcd}
             --listen-peer-urls=https://127.0.0.1:{etcd_peer} --initial-advertise-peer-urls=https://127.0.0.1:{etcd_peer}
             --initial-cluster=default=https://127.0.0.1:{etcd_peer}
             --client-cert-auth --trusted-ca-file=etcd-ca.crt --cert-file=etcd.crt --key-file=etcd.key
             --peer-client-cert-auth --peer-trusted-ca-file=etcd-ca.crt --peer-cert-file=etcd.crt --peer-key-file=etcd.key"
        ),
        API_SERVER => format!(
            "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={api}
             --service-cluster-ip-range=10.96.0.0/16
             --etcd-servers=https://127.0.0.1:{etcd} --etcd-cafile=etcd-ca.crt --etcd-certfile=etcd.crt --etcd-keyfile=etcd.key
             --client-ca-file=api-ca.crt --tls-cert-file=api.crt --tls-private-key-file=api.key
             --service-account-issuer=https://kubernetes.default.svc
             --service-account-signing-key-file=tokens.key --service-account-key-file=tokens.pub
             --kubelet-client-certificate=kubelet.crt --kubelet-client-key=kubelet.key
             --proxy-client-cert-file=proxy.crt --proxy-client-key-file=proxy.key
             --requestheader-client-ca-file=proxy-ca.crt --requestheader-allowed-names={PROXY_USER}
             --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group
             --requestheader-extra-headers-prefix=X-Remote-Extra-"
        ),
        // The plugin folder would otherwise be made under /usr/libexec.
        CONTROLLER_MANAGER => format!(
            "--kubeconfig=controllers.kubeconfig --secure-port={controllers} {serving}
             --root-ca-file=api-ca.crt --service-account-private-key-file=tokens.key
             --flex-volume-plugin-dir=volume-plugins"
        ),
        SCHEDULER => format!("--kubeconfig=scheduler.kubeconfig --secure-port={scheduler} {serving}"),
        _ => String::new(),
    };
    flags.split_whitespace().map(str::to_owned).collect()
}
