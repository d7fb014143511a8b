//! What others on the machine, and those who get a run's folder, can reach.

use std::{
    collections::HashSet,
    fs,
    io::Read,
    net::{Ipv4Addr, SocketAddr, TcpStream},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use kube::client::ConfigExt;
use kubegale::{
    Backend,
    scenario::{NodeGroup, Process, Scenario},
};
use serial_test::serial;

use crate::options;

/// Where this process and its children listen, by Linux's `/proc`. Each must be on loopback.
fn listeners() -> Vec<SocketAddr> {
    let marks = ["\nPid", "\nPPid"].map(|key| format!("{key}:\t{}\n", std::process::id()));
    let is_ours = |process: &PathBuf| {
        let status = fs::read_to_string(process.join("status")).unwrap_or_default();
        marks.iter().any(|mark| status.contains(mark))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path()).filter(is_ours);
    let open = processes.filter_map(|it| fs::read_dir(it.join("fd")).ok()).flatten().flatten();
    let open = HashSet::<PathBuf>::from_iter(open.filter_map(|it| fs::read_link(it.path()).ok()));
    let tables =
        ["tcp", "tcp6"].map(|it| fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default());
    let rows =
        tables.iter().flat_map(|it| it.lines()).map(|it| Vec::from_iter(it.split_whitespace()));
    rows.filter(|row| row[3] == "0A" && open.contains(Path::new(&format!("socket:[{}]", row[9]))))
        .map(|row| {
            let port = row[1]
                .strip_prefix("0100007F:")
                .unwrap_or_else(|| panic!("not on loopback: {row:?}"));
            (Ipv4Addr::LOCALHOST, u16::from_str_radix(port, 16).unwrap()).into()
        })
        .collect()
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|it| it.unwrap().path());
    entries.flat_map(|it| if it.is_dir() { files(&it) } else { vec![it] }).collect()
}

fn holds_a_key(file: &Path) -> bool {
    let text = String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
    // The last two begin a certificate's key and a token in Base64.
    ["PRIVATE KEY", "LS0tLS1CRUdJTiBQUklWQVRF", "eyJhbGciOi"].iter().any(|it| text.contains(it))
}

fn stranger(scheme: &str, address: SocketAddr) -> kube::Config {
    let mut config = kube::Config::new(format!("{scheme}://{address}").parse().unwrap());
    config.accept_invalid_certs = true;
    config
}

/// For a port that gives no answer over HTTP/1, which may only mean that it speaks another protocol.
fn assert_demands_a_certificate(address: SocketAddr) {
    let config = stranger("https", address).rustls_client_config().unwrap();
    let tls = rustls::ClientConnection::new(config.into(), address.ip().into()).unwrap();
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let answer = format!("{:?}", rustls::StreamOwned::new(tls, socket).read(&mut [0]));
    let alerts = ["CertificateRequired", "BadCertificate"];
    assert!(alerts.iter().any(|it| answer.contains(it)), "{address}: {answer}");
}

async fn assert_closed_to_strangers(address: SocketAddr) {
    for (scheme, path) in ["http", "https"].into_iter().flat_map(|scheme| {
        ["/api/v1/namespaces", "/apis/metrics.k8s.io/v1beta1", "/metrics", "/v2/keys", "/members"]
            .map(|it| (scheme, it))
    }) {
        let config = stranger(scheme, address);
        let request = kube::core::Request::new(path).list(&Default::default()).unwrap();
        let answer = kube::Client::try_from(config).unwrap().request_text(request).await;
        match answer {
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 401 | 403) => {}
            Ok(_) | Err(kube::Error::Api(_)) => panic!("{scheme}://{address}{path}: {answer:?}"),
            Err(_) if scheme == "https" => assert_demands_a_certificate(address),
            Err(_) => {}
        }
    }
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn every_port_is_on_loopback_and_wants_credentials_and_no_key_leaks() {
    let scenario = Scenario::new("exposure").nodes("pool", NodeGroup::new(1).between(0, 2));
    let scenario = scenario
        .process("autoscaler", Process::stand_in())
        .expect("errorLogs.count == 0".parse().unwrap());
    for release in ["1.34", "1.18"] {
        let options = options().backend(Backend::Local).kubernetes(release).keep(true);
        let run = kubegale::run(&scenario, &options).await.unwrap();
        // etcd's two, the other components', the metrics API's, the kubelets' and the cloud's.
        assert_eq!(listeners().len(), 8, "{:?}", listeners());
        for address in listeners() {
            assert_closed_to_strangers(address).await;
        }
        let private = run.cluster().unwrap().kubeconfig().parent().unwrap();
        let is_owners_only =
            |path: &Path| path.metadata().unwrap().permissions().mode() & 0o77 == 0;
        let keys = Vec::from_iter(
            files(private)
                .into_iter()
                .filter(|it| !it.starts_with(private.join("etcd")) && holds_a_key(it)),
        );
        assert!(
            keys.len() >= 10 && keys.iter().all(|it| is_owners_only(it)) && is_owners_only(private),
            "{keys:?}"
        );
        assert_eq!(files(run.dir()).into_iter().find(|it| holds_a_key(it)), None);
    }
}
