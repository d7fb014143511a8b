//! The local back end: the control plane as child processes on loopback.

use std::{
    collections::BTreeMap,
    fs, io,
    net::{Ipv4Addr, TcpListener},
    path::PathBuf,
};

use futures::future::BoxFuture;
use kubegale_model::{
    base::names::{API_SERVER, CONTROL_PLANE, CONTROLLER_MANAGER, ETCD, SCHEDULER},
    history::{ClusterFacts, ComponentFacts},
};

use super::{
    AUDIT, Capabilities, ControlPlane, Driver, KUBECONFIG, Request, Tenancy, admin_of,
    components::{Components, Launch},
    local_files,
    local_files::Ports,
    log_of, logs_dir, proxies, release_flags, tuning,
    tuning::{Changes, Flag},
};
use crate::{
    backend::toolchain::Toolchain,
    client::{Call, Identity},
    error::{Context, Result},
    os::{health::Health, private_dir, process, process::ProcessGroup, wait::eventually},
};

/// Another process can take a free port between our look and the component's bind.
const PORT_RACES: usize = 3;

struct Program {
    path: PathBuf,
    version: String,
    is_users_own: bool,
}

pub(crate) struct Programs(BTreeMap<&'static str, Program>);

impl Programs {
    pub(super) async fn find(toolchain: &Toolchain<'_>) -> Result<Self> {
        let mut paths = Vec::new();
        for name in CONTROL_PLANE {
            let path = match name {
                ETCD => toolchain.find_etcd().await?,
                _ => toolchain.find(name).await?,
            };
            paths.push((name, path));
        }
        let programs = paths.into_iter().map(async |(name, path)| {
            let version = process::version_of(&path).await?;
            Ok((name, Program { path, version, is_users_own: toolchain.own(name).is_some() }))
        });
        futures::future::try_join_all(programs)
            .await
            .map(|programs| Self(programs.into_iter().collect()))
    }

    /// Whether our flags turn off streamed lists, and the scenario does not set that gate itself.
    fn has_streaming_disabled(&self, changes: Changes<'_>) -> bool {
        let tuning = changes.tunings.get(API_SERVER);
        let is_overridden = tuning.is_some_and(|tuning| {
            tuning.feature_gates.contains_key("WatchList")
                || tuning.flags.contains_key("feature-gates")
        });
        !is_overridden
            && self.flags(API_SERVER, changes).iter().any(|flag| flag.1.contains("WatchList=false"))
    }

    fn flags(&self, component: &str, changes: Changes<'_>) -> Vec<Flag> {
        let mut flags = tuning::flags(component, changes.profile);
        flags.extend(release_flags::of(
            component,
            &self.0[component].version,
            &self.0[ETCD].version,
        ));
        match component {
            API_SERVER => flags.extend([
                ("authorization-mode", "RBAC"),
                ("allow-privileged", "true"),
                // It would publish our loopback address, which an Endpoints object cannot hold.
                ("endpoint-reconciler-type", "none"),
            ]),
            CONTROLLER_MANAGER => flags.push(("use-service-account-credentials", "true")),
            _ => {}
        }
        if changes.has_kubelets {
            match component {
                API_SERVER => flags.extend([
                    ("authorization-mode", "Node,RBAC"),
                    ("enable-admission-plugins", "NodeRestriction"),
                ]),
                CONTROLLER_MANAGER => flags.extend([
                    ("cluster-signing-cert-file", "api-ca.crt"),
                    ("cluster-signing-key-file", "api-ca.key"),
                ]),
                _ => {}
            }
        }
        if changes.is_dual_stack && component == API_SERVER {
            flags.push(("service-cluster-ip-range", "10.96.0.0/16,fd00:10:96::/112"));
        }
        flags
    }
}

impl Driver for Programs {
    fn capabilities() -> Capabilities {
        Capabilities { is_ours: true, controls_components: true, runs_here: true }
    }

    fn start<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<ControlPlane>> {
        Box::pin(start(self, request))
    }
}

async fn start(programs: &Programs, request: Request<'_>) -> Result<ControlPlane> {
    request.options.stage("starting a local cluster");
    let mut races_lost = 0;
    loop {
        let health = Health::default();
        match start_once(programs, request, &health).await {
            Err(error)
                if races_lost < PORT_RACES
                    && error.to_string().contains("address already in use") =>
            {
                races_lost += 1;
            }
            result => return result,
        }
    }
}

async fn start_once(
    programs: &Programs,
    Request { scenario, changes, logs, options }: Request<'_>,
    health: &Health,
) -> Result<ControlPlane> {
    let (dir, in_memory) = private_dir::create()?;
    let group = ProcessGroup::new(dir, &[])?;
    let logs = logs_dir(logs, &group)?;
    let ports = free_ports().could_not("find free ports on loopback")?;
    let kubelet_authority = Some(local_files::write(group.dir(), ports, changes.has_kubelets)?);
    let has_streaming_disabled = programs.has_streaming_disabled(changes);
    let proxies =
        proxies::start(group.dir(), scenario, options, has_streaming_disabled, health).await?;
    changes.write_files(group.dir(), ".", "scheduler.kubeconfig")?;
    let audit_log = std::path::absolute(log_of(AUDIT, &logs)).could_not("find the run's folder")?;
    let api = Identity::from_kubeconfig(&group.dir().join(KUBECONFIG), None).await?.connect()?;

    let (mut endpoints, mut pids) = (Vec::new(), Vec::new());
    for name in [ETCD, CONTROLLER_MANAGER, SCHEDULER] {
        let file = group.dir().join(local_files::endpoint_file(name));
        endpoints.push((name, Identity::from_kubeconfig(&file, None).await?.connect()?.patient()));
    }
    let mut facts = ClusterFacts::default();
    facts
        .details
        .insert("etcd data".into(), if in_memory { "in memory" } else { "on disk" }.into());
    let mut components = Components::default();
    for name in CONTROL_PLANE {
        let program = &programs.0[name];
        let flags = tuning::spelled(&changes.flags(
            name,
            programs.flags(name, changes),
            ".",
            &audit_log.to_string_lossy(),
        ));
        let arguments = [local_files::wiring(name, ports), flags.clone()].concat();
        if program.is_users_own {
            facts.details.insert(name.into(), program.path.display().to_string());
        }
        facts.components.push(ComponentFacts {
            name: name.into(),
            version: program.version.clone(),
            flags,
        });
        let log = log_of(name, &logs);
        let _ = fs::remove_file(&log);
        components.launches.insert(name, Launch { program: program.path.clone(), arguments, log });
    }
    let mut launch =
        |name| components.start(name, &group, health).map(|pid| pids.push((name, pid)));
    health
        .guard(async {
            launch(ETCD)?;
            // The API server would wait a whole second after a refused connection.
            eventually(ETCD, || tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, ports.etcd)))
                .await?;
            launch(API_SERVER)?;
            let ready = Call::get("/readyz");
            eventually(API_SERVER, || api.send(&ready)).await?;
            options.stage("starting the controllers");
            launch(CONTROLLER_MANAGER)?;
            launch(SCHEDULER)?;
            // One that lost the race for its port dies now, while the boot can still be repeated.
            let healthy = Call::get("/healthz");
            for (name, endpoint) in endpoints.iter().filter(|it| it.0 != ETCD) {
                eventually(name, || endpoint.send(&healthy)).await?;
            }
            Ok(())
        })
        .await?;
    let started = ControlPlane::new(admin_of(&group).await?, Tenancy::Alone, facts, logs, group)?;
    Ok(ControlPlane {
        endpoints,
        pids,
        components,
        proxies,
        kubelet_authority,
        has_signer: changes.has_kubelets,
        health: health.clone(),
        ..started
    })
}

fn free_ports() -> io::Result<Ports> {
    // All are held at once, so that they differ.
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (etcd, etcd_peer, api, controllers, scheduler) =
        (bind()?, bind()?, bind()?, bind()?, bind()?);
    let port = |listener: &TcpListener| listener.local_addr().map(|address| address.port());
    Ok(Ports {
        etcd: port(&etcd)?,
        etcd_peer: port(&etcd_peer)?,
        api: port(&api)?,
        controllers: port(&controllers)?,
        scheduler: port(&scheduler)?,
    })
}
