//! A kubeconfig means to kubegale what it means to kubectl.

use kube::config::Kubeconfig;
use kubegale::{Cluster, Options, scenario::NodeGroup};
use serde_json::{Value, json};
use serial_test::parallel;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use crate::{clean::leave_config_maps, options, with_nodes};

/// Starts an HTTP proxy whose every tunnel leads to `server`, and returns its URL.
async fn proxy_to(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let mut client = BufReader::new(listener.accept().await.unwrap().0);
            while client.read_line(&mut String::new()).await.unwrap() > "\r\n".len() {}
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut server = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    });
    url
}

#[tokio::test]
#[parallel]
async fn impersonation_and_a_proxy_are_honoured() {
    let host = Cluster::start(NodeGroup::new(0), &Options::new()).await.unwrap();
    let mut config = json!(Kubeconfig::read_from(host.kubeconfig()).unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    let save = |config: &Value| std::fs::write(file.path(), config.to_string()).unwrap();
    let guest = options().side_by_side().existing(file.path());

    config["users"][0]["user"]["as"] = json!("nobody");
    save(&config);
    let scenario = with_nodes("\nexpect: [podStartup.count == 0]");
    let refused = kubegale::run(&scenario, &guest).await.unwrap_err();
    assert!(refused.to_string().contains(r#"User "nobody" cannot"#), "{refused}");

    config["users"][0]["user"]["as-groups"] = json!(["system:masters"]);
    let cluster = &mut config["clusters"][0]["cluster"];
    let server = cluster["server"].as_str().unwrap().trim_start_matches("https://").to_owned();
    cluster["proxy-url"] = json!(proxy_to(server).await);
    // Nothing listens here, so only the proxy leads to the cluster.
    cluster["server"] = json!("https://127.0.0.1:1");
    save(&config);
    leave_config_maps(&host, 1).await;
    assert_eq!(kubegale::clean(&guest).await.unwrap(), ["configmap/left-0"]);
}
