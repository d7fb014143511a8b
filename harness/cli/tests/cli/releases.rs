//! Several releases, repeated runs, and releases that are not pinned.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
    process::Command,
};

use serial_test::{parallel, serial};

use crate::{Desk, Ended, FIND_CACHE, ONE_POD};

#[test]
#[parallel]
#[ignore = "it is slow; ci/thorough runs it"]
fn a_list_of_releases_ends_with_a_table() {
    let stdout =
        Desk::side_by_side(ONE_POD).expect(0, "run s.yaml --kubernetes 1.33,1.34.3,1.34").stdout;
    assert!(stdout.contains("kube-apiserver 1.33.4") && stdout.contains("kube-apiserver 1.34.3"));
    assert!(stdout.ends_with("Summary\n       1.33.4  1.34.3\n  one  PASS    PASS\n"), "{stdout}");
}

#[test]
#[parallel]
fn a_scenario_can_name_its_release() {
    let desk = |release| {
        Desk::side_by_side(
            &ONE_POD.replace("name: one", &format!("name: one, kubernetes: {release}")),
        )
    };
    let stdout = desk("1.33").expect(0, "run s.yaml --etcd 3.4").stdout;
    assert!(stdout.contains("etcd 3.4.16, kube-apiserver 1.33.4"), "{stdout}");
    assert!(stdout.contains("consistent lists come from etcd"), "{stdout}");
    desk("1.30").expect(0, "validate s.yaml");
    assert!(desk("1.3").expect(2, "validate s.yaml").stderr.contains("made it of 1.30"));
}

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn the_command_for_a_failed_repeat_works_in_a_shell() {
    let (desk, name) = (Desk::with(""), "it's $HOME.yaml");
    fs::write(desk.path(name), ONE_POD.replace("== 1", "== 2")).unwrap();
    let ended = Ended::from(
        desk.command("run --repeat 2 --seed 7 --fault double-delete").arg(name).output().unwrap(),
    );
    assert_eq!(ended.status, Some(1));
    for text in [
        "0 of 2 runs passed",
        "0/2         1         1         1  podStartup.count == 2",
        "--seed 7 ",
    ] {
        assert!(ended.stdout.contains(text), "{text}: {}", ended.stdout);
    }
    let command = ended.stdout.lines().rfind(|line| line.starts_with("  kubegale run")).unwrap();
    let script = format!("kubegale() {{ \"$0\" \"$@\"; }}\n{command}");
    let again = Command::new("sh")
        .args(["-c", &script, env!("CARGO_BIN_EXE_kubegale")])
        .current_dir(desk.path(""))
        .output();
    let again = Ended::from(again.unwrap());
    assert!(
        again.status == Some(1) && again.stdout.contains("seed 8, fault double-delete"),
        "{again:?}"
    );
}

/// Serves the files below `root` on loopback, and returns its address.
pub(crate) fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let file = fs::read(root.join(&head[0].split(' ').nth(1).unwrap()[1..]));
            let (status, body) =
                file.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
            let head = format!(
                "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
                body.len()
            );
            let _ = socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(&body));
        }
    });
    address
}

/// Lays the pinned programs out as the official downloads have them, under the name 1.99.1.
const PUBLISH: &str = r#"
mkdir -p k8s/v1.99.1/bin/linux/amd64 etcd/v3.5.33 etcd-v3.5.33-linux-amd64
echo v1.99.1 >k8s/stable-1.99.txt
for program in kube-apiserver kube-controller-manager kube-scheduler; do
  file=k8s/v1.99.1/bin/linux/amd64/$program
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$cache"/kubernetes-server-1.34.3-*/bin/$program >$file
  sha256sum $file | cut -c1-64 >$file.sha256
done
printf '#!/bin/sh\nexec "%s" "$@"\n' "$cache"/etcd-3*/bin/etcd >etcd-v3.5.33-linux-amd64/etcd
tar czf etcd/v3.5.33/etcd-v3.5.33-linux-amd64.tar.gz etcd-v3.5.33-linux-amd64
cd etcd/v3.5.33
echo other >etcd-v3.5.33-darwin-amd64.zip
sha256sum etcd-* >SHA256SUMS
"#;

#[test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
fn a_release_that_is_not_pinned_is_checked_against_its_published_checksum() {
    let desk = Desk::with(ONE_POD);
    desk.expect(0, "run s.yaml");
    assert!(
        Command::new("sh")
            .args(["-ec", &format!("{FIND_CACHE}{PUBLISH}")])
            .current_dir(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
    let address = serve(desk.path(""));
    let run = |status, version: &str| {
        let mut command = desk.command(&format!("run s.yaml --kubernetes {version}"));
        command.env("KUBEGALE_CACHE_DIR", desk.path("cache")).env("NO_PROXY", "127.0.0.1");
        command
            .env("KUBEGALE_KUBERNETES_MIRROR", format!("{address}/k8s"))
            .env("KUBEGALE_ETCD_MIRROR", format!("{address}/etcd"));
        let ended = Ended::from(command.output().unwrap());
        assert_eq!(ended.status, Some(status), "{ended:?}");
        ended.stderr
    };
    assert!(run(3, "1.98.0").contains("404"));

    let scheduler = desk.path("k8s/v1.99.1/bin/linux/amd64/kube-scheduler");
    let genuine = fs::read(&scheduler).unwrap();
    fs::write(&scheduler, "tampered").unwrap();
    assert!(run(3, "1.99").contains("not the published"));
    fs::write(&scheduler, genuine).unwrap();
    run(0, "1.99");

    fs::remove_dir_all(desk.path("k8s")).unwrap();
    assert!(!run(0, "1.99.1").contains("downloading"));
    assert!(run(0, "1.99").contains("using 1.99.1 from the cache"));
    assert!(run(3, "1.98").contains("404"));
}

#[test]
#[parallel]
fn a_download_goes_through_the_proxy() {
    let (desk, proxy) = (Desk::side_by_side(ONE_POD), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut command = desk.command("run s.yaml");
    command
        .env("KUBEGALE_CACHE_DIR", desk.path("cache"))
        .env("KUBEGALE_MIRROR", "https://127.0.0.1:1");
    command.env("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
    for variable in ["https_proxy", "NO_PROXY", "no_proxy"] {
        command.env_remove(variable);
    }
    let (tell, told) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for socket in proxy.incoming().flatten() {
            let _ = tell.send(BufReader::new(&socket).lines().next());
        }
    });
    let ended = Ended::from(command.output().unwrap());
    assert!(ended.status == Some(3) && ended.stderr.contains("could not download"), "{ended:?}");
    assert_eq!(told.try_recv().unwrap().unwrap().unwrap(), "CONNECT 127.0.0.1:1 HTTP/1.1");
}
