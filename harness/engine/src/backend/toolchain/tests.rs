//! Each platform's programs, from a server on loopback that has the layout of their real sources.

use std::{fs, io::Write};

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::{download::Download, mirror::Mirror, *};

const LINUX: Platform = Platform { os: "linux", arch: "x86_64" };
const LINUX_ARM: Platform = Platform { os: "linux", arch: "aarch64" };
const MAC: Platform = Platform { os: "macos", arch: "x86_64" };
const MAC_ARM: Platform = Platform { os: "macos", arch: "aarch64" };
const PROGRAM: &[u8] = b"the program";

type Files = Vec<(String, Vec<u8>)>;

fn sum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

async fn serve(files: Files) -> Mirror {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = Mirror::at(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = [0; 4096];
            let _ = socket.read(&mut request).await.unwrap();
            let file =
                files.iter().find(|it| request.starts_with(format!("GET /{} ", it.0).as_bytes()));
            let (code, body) = file.map_or((404, &[][..]), |it| (200, &it.1));
            let head = format!("HTTP/1.1 {code} \r\ncontent-length: {}\r\n\r\n", body.len());
            socket.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        }
    });
    mirror
}

/// Returns the contents of the installed program.
async fn install(
    program: &str,
    platform: Platform,
    options: &Options,
    files: Files,
) -> Result<Vec<u8>> {
    let source = Toolchain { platform, ..Toolchain::new(options)? }.source(program)?;
    let download =
        Download::locate(program, &source, platform, serve(files).await, options).await?;
    let cache = tempfile::tempdir().unwrap();
    download.install_in(&cache.path().join("it"), options).await?;
    Ok(fs::read(cache.path().join("it/bin").join(program)).unwrap())
}

/// The file at `path` is installed, and is refused once it has been changed.
async fn assert_installs(
    program: &str,
    platform: Platform,
    options: &Options,
    path: &str,
    file: Vec<u8>,
    sums: (&str, Vec<u8>),
) {
    let files = |file| vec![(path.to_owned(), file), (sums.0.to_owned(), sums.1.clone())];
    assert_eq!(install(program, platform, options, files(file)).await.unwrap(), PROGRAM);
    let refusal = install(program, platform, options, files(b"other".into())).await.unwrap_err();
    assert!(refusal.to_string().contains("not the published"), "{refusal}");
}

fn zip_of(method: zip::CompressionMethod, entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in entries {
        let options = zip::write::SimpleFileOptions::default().compression_method(method);
        zip.start_file(*name, options).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tar_of(path: &str) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(PROGRAM.len() as u64);
    header.set_mode(0o755);
    header.set_mtime(1 << 30);
    archive.append_data(&mut header, path, PROGRAM).unwrap();
    archive.into_inner().unwrap()
}

#[tokio::test]
async fn etcd_is_a_zip_on_macos_and_a_tarball_on_linux() {
    let zip = zip_of(
        zip::CompressionMethod::Deflated,
        &[
            ("etcd-v3.6.14-darwin-arm64/etcdctl", b"no"),
            ("etcd-v3.6.14-darwin-arm64/etcd", PROGRAM),
        ],
    );
    let mut tarball = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    tarball.write_all(&tar_of("etcd-v3.6.14-linux-arm64/etcd")).unwrap();
    let tarball = tarball.finish().unwrap();
    let builds = [
        (MAC_ARM, "etcd-v3.6.14-darwin-arm64.zip", zip),
        (LINUX_ARM, "etcd-v3.6.14-linux-arm64.tar.gz", tarball.clone()),
        (LINUX, "etcd-v3.6.14-linux-amd64.tar.gz", tarball),
    ];
    let sums = String::from_iter(builds.iter().map(|it| format!("{}  {}\n", sum(&it.2), it.1)));
    for (platform, name, file) in builds {
        let (options, sums) =
            (Options::new().etcd("3.6"), ("v3.6.14/SHA256SUMS", sums.clone().into()));
        assert_installs(ETCD, platform, &options, &format!("v3.6.14/{name}"), file, sums).await;
    }
}

#[tokio::test]
async fn kind_and_kubectl_come_as_bare_programs() {
    for (platform, name) in [(MAC, "kind-darwin-amd64"), (LINUX_ARM, "kind-linux-arm64")] {
        let (path, line) = (format!("v0.32.0/{name}"), format!("{}  {name}\n", sum(PROGRAM)));
        let sums = (&*format!("{path}.sha256sum"), line.into());
        assert_installs(KIND, platform, &Options::new(), &path, PROGRAM.into(), sums).await;
    }
    let path = "v1.34.3/bin/darwin/arm64/kubectl";
    let sums = (&*format!("{path}.sha256"), sum(PROGRAM).into());
    assert_installs(KUBECTL, MAC_ARM, &Options::new(), path, PROGRAM.into(), sums).await;
}

#[tokio::test]
async fn the_server_for_macos_is_the_newest_build_in_conda_forges_index() {
    let tar = zstd::encode_all(&*tar_of("bin/kube-apiserver"), 1).unwrap();
    let package = zip_of(zip::CompressionMethod::Stored, &[("pkg-server.tar.zst", &tar)]);
    let record = |build_number, file| json!({"build_number": build_number, "sha256": sum(file)});
    let index = json!({
        "packages": {"kubernetes-server-1.20.3-a_0.tar.bz2": {"build_number": 0}, "zlib-1-0.tar.bz2": {}},
        "packages.conda": {
            "kubernetes-server-1.35.9-z_0.conda": record(0, b""),
            "kubernetes-server-1.35.10-z_2.conda": record(2, b""),
            "kubernetes-server-1.35.10-a_10.conda": record(10, &package),
            "kubernetes-server-tools-1.35.11-a_0.conda": record(0, b""),
        },
    });
    let index =
        ("osx-arm64/repodata.json.zst", zstd::encode_all(index.to_string().as_bytes(), 1).unwrap());
    let (path, release) =
        ("osx-arm64/kubernetes-server-1.35.10-a_10.conda", |it| Options::new().kubernetes(it));
    assert_installs(API_SERVER, MAC_ARM, &release("1.35"), path, package, index.clone()).await;

    let missing =
        install(API_SERVER, MAC_ARM, &release("1.36.0"), vec![(index.0.into(), index.1)]).await;
    let message = missing.unwrap_err().to_string();
    assert!(
        message.contains("no Kubernetes 1.36.0 for osx-arm64. Its newest are 1.35.10, 1.35.9."),
        "{message}"
    );
}

#[test]
fn a_new_release_on_kind_gets_an_image_that_exists_and_a_kind_that_boots_it() {
    let on_kind = |options: Options| {
        let options = options.backend(Backend::Kind);
        let toolchain = Toolchain { platform: LINUX, ..Toolchain::new(&options).unwrap() };
        let image = toolchain.kind_image().split('@').next().unwrap().to_owned();
        (image, matches!(toolchain.source(KIND), Ok(Source::Official { .. })))
    };
    for (options, image, is_new_kind) in [
        (Options::new(), "kindest/node:v1.34.3", false),
        (Options::new().kubernetes("1.35"), "kindest/node:v1.35.0", false),
        (Options::new().kubernetes("1.36"), "kindest/node:v1.36.1", true),
        (Options::new().kind_image("kindest/node:v1.37.0"), "kindest/node:v1.37.0", true),
        (Options::new().kind_image("localhost:5000/mine"), "localhost:5000/mine", false),
    ] {
        assert_eq!(on_kind(options), (image.to_owned(), is_new_kind));
    }
}

#[test]
fn a_choice_of_etcd_that_could_not_take_effect_is_refused() {
    let own = tempfile::tempdir().unwrap();
    fs::write(own.path().join(ETCD), "").unwrap();
    for options in [Options::new().backend(Backend::Kind), Options::new().bin_dir(own.path())] {
        let refusal = Toolchain::new(&options.etcd("3.6")).err().unwrap().to_string();
        assert!(refusal.starts_with("--etcd does not go with"), "{refusal}");
    }
}

#[tokio::test]
async fn an_own_api_server_that_always_streams_lists_gets_a_newer_etcd() {
    for (version, requested_etcd, expected) in [
        ("v1.37.1", None, None),
        ("v1.38.0", None, Some("3.5.33")),
        ("v0.0.0-master", None, Some("3.5.33")),
        ("v1.38.0", Some("3.6"), None),
    ] {
        let directory = tempfile::tempdir().unwrap();
        // Written by a child, since a concurrent fork could hold our descriptor open (ETXTBSY).
        let script = format!("printf '#!/bin/sh\\necho Kubernetes {version}' >$0 && chmod +x $0");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, API_SERVER]).current_dir(directory.path());
        assert!(shell.status().unwrap().success());
        let options = Options::new().bin_dir(directory.path());
        let options = requested_etcd.into_iter().fold(options, Options::etcd);
        let toolchain = Toolchain { platform: LINUX, ..Toolchain::new(&options).unwrap() };
        let selected = toolchain.select_newer_etcd().await.unwrap();
        let official_version = selected.map(|toolchain| match toolchain.source(ETCD) {
            Ok(Source::Official { version, .. }) => version,
            _ => panic!("expected an official release of etcd"),
        });
        assert_eq!(official_version.as_deref(), expected, "{version}");
    }
}
