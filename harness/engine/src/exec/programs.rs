//! What a process under test and the command of a `run` step share: how they are found, and what they are given.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

use kubegale_model::scenario::Scenario;
use serde_json::json;

use crate::{
    backend::ControlPlane,
    client::{
        Call, Connection,
        manifest::{Bundle, Manifest},
        names::SYSTEM_NAMESPACE,
    },
    error::{Context, Error, Result},
    observe::Recorder,
    os::{
        process::ProcessGroup,
        procfs::{MARK, mark_of},
        wait::eventually,
    },
    sim::bootstrap::token,
};

pub(super) fn folder(scenario: &Scenario) -> PathBuf {
    Path::new(".").join(scenario.folder())
}

/// `path` takes the place of our own PATH.
pub(crate) fn find(program: &str, path: Option<&OsStr>, scenario: &Scenario) -> Result<PathBuf> {
    let folder = std::path::absolute(folder(scenario)).could_not("find the scenario's folder")?;
    which::which_in(program, path.map(OsStr::to_owned).or_else(|| env::var_os("PATH")), &folder)
        .map_err(|_| {
            let place = if program.contains('/') {
                format!("from {}", folder.display())
            } else {
                "on PATH".into()
            };
            Error::bad_input(format!(
                "there is no program `{program}` {place}, or it may not be run"
            ))
        })
}

/// The ServiceAccount of the `run` steps. No process can have a dot in its name.
pub(super) const COMMAND_ACCOUNT: &str = "kubegale.run";

/// The contents of a kubeconfig for `service_account`, or else for a new account called `name`,
/// and the token in it. The new account is an administrator of a cluster that the run owns. On an
/// existing cluster, the kubeconfig leads to the gateway, whose denials go to `recorder`.
pub(super) async fn kubeconfig(
    name: &str,
    service_account: Option<&str>,
    control_plane: &ControlPlane,
    recorder: &Recorder,
) -> Result<(String, String)> {
    let given = service_account.and_then(|it| it.split_once('/'));
    let (namespace, account) = given.unwrap_or((SYSTEM_NAMESPACE, name));
    let (client, remedy) = match name {
        COMMAND_ACCOUNT => ("run".to_owned(), "apply it in an earlier step"),
        _ => (format!("process {name}"), "apply it, then add a `start` step"),
    };
    let mut gateway = None;
    if given.is_none() {
        let recorder = recorder.clone();
        gateway =
            control_plane.get_or_start_gateway(move |event| _ = recorder.record(event)).await?;
        create_default_account(name, &control_plane.connection).await?;
    }
    let token = match token(&control_plane.connection.api, namespace, account).await {
        Err(error) if error.code() == Some(404) => {
            return Err(Error::bad_input(format!(
                "{client}: there is no ServiceAccount {namespace}/{account}; {remedy}"
            )));
        }
        token => token.could_not(format!("get a token for {name}"))?,
    };
    let mut config = control_plane
        .admin_as_seen_by(name)?
        .kubeconfig_with(&token, given.map_or("default", |_| namespace));
    if let Some(gateway) = gateway {
        config["clusters"][0]["cluster"] = gateway.register_client(&client, &token);
    }
    Ok((config.to_string(), token))
}

/// On an existing cluster, the account's token is good only for scraping the program's metrics.
async fn create_default_account(name: &str, connection: &Connection) -> Result<()> {
    const METRICS_ROLE: &str = "kubegale:metrics-reader";
    let role = if connection.tenancy.is_owner() { "cluster-admin" } else { METRICS_ROLE };
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE}}),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("kubegale:process:{name}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": SYSTEM_NAMESPACE}],
        }),
    ];
    if role == METRICS_ROLE {
        objects.push(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": role},
            "rules": [{"nonResourceURLs": ["/metrics", "/metrics/*", "/debug/pprof/*"], "verbs": ["get"]}],
        }));
    }
    connection.write(&Bundle::of(objects.into_iter().map(Manifest::ours))).await?;
    // Asked of the authorizer, since a trial call would count as the process's own.
    let user = format!("system:serviceaccount:{SYSTEM_NAMESPACE}:{name}");
    let attributes = json!({"verb": "get", "path": "/metrics"});
    let review = json!({"spec": {"user": user, "nonResourceAttributes": attributes}});
    let call = Call::create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
    let is_allowed = async || match connection.api.fetch::<serde_json::Value>(&call).await {
        Ok(review) if review["status"]["allowed"] == true => Ok(()),
        other => Err(other.map_or_else(|error| error.to_string(), |_| "not yet granted".into())),
    };
    eventually(&format!("the rights of {name}"), is_allowed).await
}

/// Adds the arguments of `line` and the environment. The kubeconfig must be in the folder of `group`.
pub(super) fn set_up(
    command: &mut Command,
    line: &[String],
    env: &BTreeMap<String, String>,
    group: &ProcessGroup,
    scenario: &Scenario,
) {
    let kubeconfig = group.dir().join("kubeconfig");
    let fill_in = |text: &String| text.replace("$KUBECONFIG", &kubeconfig.to_string_lossy());
    command.args(line.iter().skip(1).map(fill_in)).current_dir(folder(scenario));
    // Where kubegale itself runs in a pod, these would lead the program to that cluster.
    command.env_remove("KUBERNETES_SERVICE_HOST").env_remove("KUBERNETES_SERVICE_PORT");
    command
        .env("KUBECONFIG", &kubeconfig)
        .env(MARK, mark_of(group.id()))
        // Python would hold back what it prints to a file, and lose it when it is killed.
        .env("PYTHONUNBUFFERED", "1")
        .envs(env.iter().map(|(key, value)| (key, fill_in(value))));
}
