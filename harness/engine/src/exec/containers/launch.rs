//! Starts the process of one pod in its sandbox.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use kubegale_model::{history::Event, scenario::Process};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{Supervisor, sources::Sources, variables, volumes::Volumes};
use crate::{
    client::objects::Dynamic,
    error::{Context, Result},
    exec::{
        probes::{items, port_in, text},
        running::{Instance, Running},
    },
    observe::Followed,
    os::{
        process::ProcessGroup,
        procfs::{MARK, mark_of},
        sandbox::{Layout, Mount, Network, Relay},
    },
};

/// All that a start needs of the cluster.
pub(super) struct Launch {
    /// With the container's arguments and variables.
    process: Process,
    mounts: Vec<Mount>,
}

impl Launch {
    /// The error says what is missing.
    pub(super) fn of(
        supervisor: &Supervisor,
        pod: &Dynamic,
        container: &Value,
        sources: &Sources,
        volumes: &Volumes,
    ) -> Result<Self, String> {
        let port = supervisor.api_port.to_string();
        let given = [
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", &port),
            ("KUBERNETES_SERVICE_PORT_HTTPS", &port),
            ("HOSTNAME", &pod.metadata.name),
            // Some clients prefer a kubeconfig in the user's own to the in-cluster configuration.
            ("HOME", "/tmp"),
            ("PYTHONUNBUFFERED", "1"),
        ];
        let given = BTreeMap::from(given.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let mut process = supervisor.process.clone();
        let mut env = variables::of(&pod.value, container, sources, given)?;
        env.append(&mut process.env);
        process.command.extend(variables::arguments(container, &env));
        let mounts = volumes.mounts(container, |it| variables::expand(it, &env))?;
        process.env = env;
        Ok(Self { process, mounts })
    }

    /// `group` has the sockets of `relay`. `number` is the replica's, and `starts` counts this one.
    pub(super) async fn start(
        self,
        supervisor: &Supervisor,
        (pod, container): (&Dynamic, &Value),
        (group, relay): (ProcessGroup, Relay),
        (number, starts): (usize, u32),
    ) -> Result<(Running, Instance)> {
        let (Self { process, mounts }, Supervisor { name, log, program, folder, .. }) =
            (self, supervisor);
        let (evidence, names) =
            (supervisor.evidence.clone(), (name.clone(), pod.metadata.uid.clone()));
        // The evidence can be busy with a long log, and the other replicas' calls pass through this thread.
        tokio::task::spawn_blocking(move || evidence.note_start(&names.0, Some(&names.1)))
            .await
            .could_not("note a start")?;
        let host_name = pod.value["spec"]["hostname"].as_str().unwrap_or(&pod.metadata.name);
        let layout = Layout {
            program,
            folder,
            host_name: &host_name[..host_name.len().min(63)],
            mounts,
            api_port: supervisor.api_port,
        };
        let mut command = supervisor.sandbox.command(&group, &relay, layout);
        command
            .args(&process.command[1..])
            .env_remove("TMPDIR")
            .envs(&process.env)
            .env(MARK, mark_of(group.id()));
        let (meter, (ended, exit)) =
            (Arc::new(supervisor.meters.add(group.id())), watch::channel(None));
        supervisor.recorder.record(Event::ProcessStarted { name: name.clone() });
        let wrapper =
            group.start(command, &log.path, move |exit| drop(ended.send_replace(Some(exit))))?;
        // Before this, a signal would find nothing to end.
        while !relay.has_started() && exit.borrow().is_none() {
            sleep(Duration::from_millis(5)).await;
        }
        let numbered = |name: &str, mark, number| {
            if number > 1 { format!("{name}{mark}{number}") } else { name.to_owned() }
        };
        let mut ports = Vec::from_iter(items(&container["ports"]).filter_map(|it| {
            Some((it["name"].as_str()?.to_owned(), port_in(&it["containerPort"], &[])?))
        }));
        ports.extend(
            text(&pod.value["metadata"]["annotations"]["prometheus.io/port"])
                .parse()
                .map(|it| ("prometheus.io/metrics".to_owned(), it)),
        );
        let instance = Instance {
            group: group.id(),
            title: numbered(name, '.', number),
            replica: Some(numbered(&pod.metadata.name, '#', starts as usize)),
            network: Network::Pod(relay),
            process,
            ports,
            folder: group.dir().to_owned(),
            meter,
            started: Instant::now(),
            is_starting: true,
            is_paused: false,
        };
        supervisor
            .gauge
            .follow(&instance.title, Followed::WithChildren(Arc::downgrade(&instance.meter)));
        Ok((
            Running {
                is_stopping: Arc::default(),
                exit,
                log: log.clone(),
                wrapper: Some(wrapper),
                group,
            },
            instance,
        ))
    }
}
