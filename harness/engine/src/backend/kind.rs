//! The kind back end: one real node runs the control plane, and nothing else.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs,
    io::Write,
    net::{IpAddr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use futures::future::BoxFuture;
use kubegale_model::{
    base::{
        names::{API_SERVER, CONTROL_PLANE, CONTROLLER_MANAGER, ETCD, SCHEDULER},
        yaml,
    },
    history::{ClusterFacts, ComponentFacts},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{
    AUDIT, Capabilities, ControlPlane, Driver, KUBECONFIG, Request, RouteToUs, Tenancy, admin_of,
    kind_claim::{Claim, format_cluster_name},
    log_of, logs_dir, run_id, tuning,
    tuning::Changes,
};
use crate::{
    backend::toolchain::{KIND, Toolchain},
    error::{Context, Error, Result},
    os::{
        log_tail::last_lines,
        private_dir, process,
        process::{ProcessGroup, log_streams},
        procfs,
        wait::eventually,
    },
};

/// In the node.
const FILES: &str = "/kubegale";
const AUDIT_DIR: &str = "/var/log/kubegale";
const PROVIDER: &str = "KIND_EXPERIMENTAL_PROVIDER";
/// Takes the cluster's claim and the command that deletes it. If that fails, the claim stays for `clean`.
const DELETE: &str = r#"env "$@" && rm -f "$0""#;

pub(crate) struct Programs {
    kind: PathBuf,
    engine: String,
    image: String,
}

impl Programs {
    pub(super) async fn find(toolchain: &Toolchain<'_>) -> Result<Self> {
        if let Some(own) = CONTROL_PLANE.into_iter().find_map(|name| toolchain.own(name)) {
            let own = own.display();
            return Err(Error::bad_input(format!(
                "kind cannot run {own}: use the local back end, or --kind-image"
            )));
        }
        let engine = container_engine().await?;
        let image = toolchain.kind_image();
        Ok(Self { kind: toolchain.find(KIND).await?, engine, image })
    }
}

async fn container_engine() -> Result<String> {
    let chosen = env::var(PROVIDER).ok().filter(|name| !name.is_empty());
    let mut complaints = Vec::new();
    for engine in
        chosen.map_or_else(|| vec!["docker".to_owned(), "podman".to_owned()], |engine| vec![engine])
    {
        let mut command = Command::new(&engine);
        command.arg("info").stdin(Stdio::null());
        match process::output(command).await {
            Ok(_) if engine == "docker" && is_podmans_shim().await => return Ok("podman".into()),
            Ok(_) => return Ok(engine),
            Err(error) => complaints.push(error.to_string()),
        }
    }
    let complaints = complaints.join("\n    ");
    Err(Error::environment(format!(
        "kind needs a container engine, and none answers:\n    {complaints}"
    )))
}

/// Podman can install a `docker` command, which kind cannot drive as Docker.
async fn is_podmans_shim() -> bool {
    let mut command = Command::new("docker");
    command.arg("-v").stdin(Stdio::null());
    process::output(command).await.is_ok_and(|it| it.starts_with(b"podman"))
}

fn flags(component: &str, changes: Changes<'_>) -> BTreeMap<String, String> {
    let mut flags = tuning::flags(component, changes.profile);
    if component == CONTROLLER_MANAGER {
        // kind's pod network has room for only 256 nodes.
        flags.push(("allocate-node-cidrs", "false"));
    }
    changes.flags(component, flags, FILES, &format!("{AUDIT_DIR}/audit.log"))
}

/// `files` is the folder to show the components, if there is anything in it.
fn config(changes: Changes<'_>, files: Option<&Path>) -> Value {
    let mut config: Value = yaml::parse(include_str!("../../manifests/cluster/kind.yaml"))
        .expect("a test reads this file");
    let args = |component| json!({"extraArgs": flags(component, changes)});
    let mut patch = json!({
        "kind": "ClusterConfiguration",
        "etcd": {"local": args(ETCD)},
        "apiServer": args(API_SERVER),
        "controllerManager": args(CONTROLLER_MANAGER),
        "scheduler": args(SCHEDULER),
    });
    if let Some(files) = files {
        let mount = json!({"hostPath": files, "containerPath": FILES, "readOnly": true});
        config["nodes"] = json!([{"role": "control-plane", "extraMounts": [mount]}]);
        let volume = |name, path| json!({"name": name, "hostPath": path, "mountPath": path, "pathType": "DirectoryOrCreate"});
        patch["apiServer"]["extraVolumes"] =
            json!([volume("kubegale", FILES), volume("audit", AUDIT_DIR)]);
        patch["scheduler"]["extraVolumes"] = json!([volume("kubegale", FILES)]);
    }
    if let Some(patches) = config["kubeadmConfigPatches"].as_array_mut() {
        patches.push(patch.to_string().into());
    }
    config
}

impl Driver for Programs {
    fn capabilities() -> Capabilities {
        Capabilities { is_ours: true, controls_components: false, runs_here: false }
    }

    fn start<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<ControlPlane>> {
        Box::pin(start(self, request))
    }
}

async fn start(
    programs: &Programs,
    Request { changes, logs, options, .. }: Request<'_>,
) -> Result<ControlPlane> {
    options.stage("starting a kind cluster");
    let Programs { kind, engine, image } = programs;
    let (dir, _) = private_dir::create()?;
    let run = run_id();
    let (name, files) = (format_cluster_name(&run), dir.path().join("files"));
    fs::create_dir(&files).could_not(format!("create {}", files.display()))?;
    let has_files = changes.write_files(&files, FILES, "/etc/kubernetes/scheduler.conf")?;
    let (kubeconfig, config_file) = (dir.path().join(KUBECONFIG), dir.path().join("kind.yaml"));
    fs::write(&config_file, config(changes, has_files.then_some(&files)).to_string())
        .could_not(format!("write {}", config_file.display()))?;

    let provider = format!("{PROVIDER}={engine}");
    let invoke = |verb: &'static str| -> [&OsStr; 8] {
        let [provider, verb, cluster, name_flag, name, kubeconfig_flag] =
            [&provider, verb, "cluster", "--name", &name, "--kubeconfig"].map(OsStr::new);
        [
            provider,
            kind.as_ref(),
            verb,
            cluster,
            name_flag,
            name,
            kubeconfig_flag,
            kubeconfig.as_ref(),
        ]
    };
    let claim = Claim::new(&name, engine)?;
    let shell = ["sh".as_ref(), "-c".as_ref(), DELETE.as_ref(), claim.path.as_os_str()];
    let group = ProcessGroup::new(dir, &[&shell[..], &invoke("delete")].concat())?;
    let logs = logs_dir(logs, &group)?;
    let kind_log = log_of(KIND, &logs);
    let (out, err) = log_streams(&kind_log)?;
    let mut create = group.command(kind);
    create.env(PROVIDER, engine).args(&invoke("create")[2..]).arg(format!("--image={image}"));
    create.arg("--config").arg(&config_file).stdout(out).stderr(err);
    let status = tokio::process::Command::from(create)
        .status()
        .await
        .could_not(format!("run {}", kind.display()))?;
    if !status.success() {
        return Err(Error::environment(format!(
            "kind could not create a cluster ({status}). {}",
            last_lines(&kind_log)
        )));
    }

    let node = RealNode { engine: engine.clone(), container: format!("{name}-control-plane") };
    let mut facts = ClusterFacts::default();
    facts.details.insert("node image".into(), image.clone());
    facts.details.insert("container engine".into(), engine.clone());
    let mut copied = BTreeMap::new();
    for name in CONTROL_PLANE {
        let flags = tuning::spelled(&flags(name, changes));
        facts.components.push(ComponentFacts {
            name: name.into(),
            version: node.version_of(&group, name).await?,
            flags,
        });
        let (file, _) = eventually(name, || node.log_of(&group, name, 0)).await?;
        copied.insert(name, (file, 0));
    }
    if changes.audit_policy.is_some() {
        copied.insert(AUDIT, (node.log_of(&group, AUDIT, 0).await?.0, 0));
    }
    let route_to_us = node.route_to_us(&group).await?;
    let pids = node.pids(&group).await;
    let node_access = Some(NodeAccess { node, copied: Mutex::new(copied), _claim: claim });
    let started =
        ControlPlane::new(admin_of(&group).await?, Tenancy::Beside(run), facts, logs, group)?;
    Ok(ControlPlane {
        node_access,
        pids,
        route_to_us,
        egress_socket: files.join(tuning::EGRESS_SOCKET),
        ..started
    })
}

struct RealNode {
    engine: String,
    container: String,
}

impl RealNode {
    async fn run(&self, group: &ProcessGroup, script: &str, arguments: &[&str]) -> Result<Vec<u8>> {
        let mut command = group.command(&self.engine);
        command.args(["exec", &self.container, "sh", "-ec", script, "sh"]).args(arguments);
        process::output(command).await
    }

    async fn version_of(&self, group: &ProcessGroup, component: &str) -> Result<String> {
        let image = self
            .run(group, r#"grep -m1 ' image: ' "/etc/kubernetes/manifests/$1.yaml""#, &[component])
            .await?;
        let image = String::from_utf8_lossy(&image);
        Ok(image.trim().rsplit(':').next().unwrap_or_default().trim_start_matches('v').to_owned())
    }

    /// The name of a component's newest log file, and its contents past `skip` bytes.
    async fn log_of(
        &self,
        group: &ProcessGroup,
        component: &str,
        skip: usize,
    ) -> Result<(String, Vec<u8>)> {
        let files = match component {
            AUDIT => format!("{AUDIT_DIR}/audit.log"),
            _ => format!("/var/log/pods/kube-system_{component}-*/{component}/*.log"),
        };
        self.newest_of(group, &files, skip).await
    }

    async fn newest_of(
        &self,
        group: &ProcessGroup,
        files: &str,
        skip: usize,
    ) -> Result<(String, Vec<u8>)> {
        let script = r#"file=$(ls -v $1 | tail -n 1); echo "$file"; tail -c "+$2" "$file""#;
        let mut file = self.run(group, script, &[files, &(skip + 1).to_string()]).await?;
        let contents =
            file.split_off(file.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        Ok((String::from_utf8_lossy(&file).into_owned(), contents))
    }

    /// The components' process ids, unless the engine runs in a virtual machine.
    async fn pids(&self, group: &ProcessGroup) -> Vec<(&'static str, u32)> {
        let mut command = group.command(&self.engine);
        command.args(["inspect", "--format", "{{.State.Pid}}", &self.container]);
        let init = process::output(command)
            .await
            .ok()
            .and_then(|it| String::from_utf8_lossy(&it).trim().parse().ok());
        CONTROL_PLANE
            .into_iter()
            .filter_map(|name| Some((name, procfs::descendant(init?, name)?)))
            .collect()
    }

    /// The network's gateway if it is an address of this machine. If not, the engine runs in a
    /// virtual machine, and forwards a name of its own to our loopback.
    async fn route_to_us(&self, group: &ProcessGroup) -> Result<RouteToUs> {
        let mut command = group.command(&self.engine);
        command.args([
            "inspect",
            "--format",
            "{{range .NetworkSettings.Networks}}{{.Gateway}}{{end}}",
            &self.container,
        ]);
        let gateway =
            String::from_utf8_lossy(&process::output(command).await?).trim().parse::<IpAddr>();
        Ok(match gateway.ok().filter(|&address| TcpListener::bind((address, 0)).is_ok()) {
            Some(address) => RouteToUs { listen_on: address, host: address.to_string() },
            None if self.engine == "podman" => RouteToUs::loopback_as("host.containers.internal"),
            None => RouteToUs::loopback_as("host.docker.internal"),
        })
    }
}

/// Gets the control plane's logs, metrics and profiles out of the node.
pub(super) struct NodeAccess {
    node: RealNode,
    /// Each component's file in the node, and how much of it has been copied.
    copied: Mutex<BTreeMap<&'static str, (String, usize)>>,
    _claim: Claim,
}

impl NodeAccess {
    /// The components listen only on the node's loopback.
    pub(super) async fn page(
        &self,
        group: &ProcessGroup,
        component: &str,
        path: &str,
    ) -> Result<Vec<u8>> {
        let (port, client) = match component {
            ETCD => (2379, "apiserver-etcd-client"),
            CONTROLLER_MANAGER => (10257, "apiserver-kubelet-client"),
            _ => (10259, "apiserver-kubelet-client"),
        };
        let script = r#"cd /etc/kubernetes/pki; exec curl -fsSk --noproxy '*' --cert "$1.crt" --key "$1.key" "$2""#;
        self.node.run(group, script, &[client, &format!("https://127.0.0.1:{port}{path}")]).await
    }

    pub(super) async fn copy(&self, group: &ProcessGroup, logs: &Path) -> Result<()> {
        let mut copied = self.copied.lock().await;
        let copies = copied.iter_mut().map(async |(name, (file, bytes))| {
            let (newest, mut contents) = self.node.log_of(group, name, *bytes).await?;
            // The end of the old file says why it died.
            if newest != *file {
                contents = self.node.newest_of(group, file, *bytes).await.unwrap_or_default().1;
            }
            let (text, consumed) = match *name {
                AUDIT => (contents.clone(), contents.len()),
                _ => without_framing(&contents),
            };
            *bytes += consumed;
            let log = log_of(name, logs);
            log_streams(&log)?.0.write_all(&text).could_not(format!("write {}", log.display()))?;
            match newest == *file {
                true => Ok(()),
                false => {
                    Err(Error::environment(format!("{name} died, and the kubelet restarted it")))
                }
            }
        });
        futures::future::join_all(copies).await.into_iter().collect()
    }
}

/// Strips the container runtime's `TIME STREAM F` from whole lines, and joins the parts that it
/// tags `P`. Also returns how many bytes were whole lines.
fn without_framing(framed: &[u8]) -> (Vec<u8>, usize) {
    let (mut text, mut consumed) = (Vec::new(), 0);
    for line in framed.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        consumed += line.len();
        match line.splitn(4, |&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [_, _, b"P", part] => text.extend_from_slice(&part[..part.len() - 1]),
            [_, _, b"F", rest] => text.extend_from_slice(rest),
            _ => text.extend_from_slice(line),
        }
    }
    (text, consumed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn framing_is_stripped_and_a_half_line_waits() {
        let whole = "t stderr F one two\nt stderr P lo\nt stderr F ng\n";
        let (text, consumed) = without_framing(format!("{whole}t stderr F ha").as_bytes());
        assert_eq!((text.as_slice(), consumed), (&b"one two\nlong\n"[..], whole.len()));
    }

    #[test]
    fn only_the_fast_profile_lifts_rate_limits() {
        let lifts = |profile| {
            config(
                Changes {
                    profile,
                    tunings: &BTreeMap::new(),
                    audit_policy: None,
                    is_profiled: false,
                    has_routes: false,
                    has_kubelets: false,
                    is_dual_stack: false,
                },
                None,
            )
            .to_string()
            .contains("kube-api-qps")
        };
        assert!(
            lifts(kubegale_model::base::Profile::Fast)
                && !lifts(kubegale_model::base::Profile::Stock)
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_log_reads_the_same_wherever_a_copy_ends(framed in "(t stderr [FP] [a-z ]{0,5}\n){0,6}", cut in 0..120_usize) {
            let framed = framed.as_bytes();
            let (first, consumed) = without_framing(&framed[..cut.min(framed.len())]);
            let whole = [first, without_framing(&framed[consumed..]).0].concat();
            proptest::prop_assert_eq!(whole, without_framing(framed).0);
        }
    }
}
