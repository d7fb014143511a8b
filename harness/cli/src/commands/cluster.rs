use kubegale::{
    Cluster, ErrorKind, Options,
    report::Check,
    scenario::{NodeGroup, Scenario},
};

use crate::{
    args::ClusterArgs,
    interrupt::Interrupt,
    kubeconfig_file::{Published, Staged},
    load,
    outcome::{Failure, Status},
    output::{self, plain},
    progress::Display,
    terminal::Text,
};

pub(crate) async fn cluster(args: ClusterArgs) -> Result<Status, Failure> {
    if args.scenario.is_none() && !args.params.set.is_empty() {
        return Err(Failure::bad_input("--set needs a scenario"));
    }
    let scenario =
        args.scenario.as_ref().map(|it| load::unjudged(it, &args.params.set)).transpose()?;
    let (staged, mut interrupt) = (Staged::new(&args.write_kubeconfig)?, Interrupt::listen()?);
    let options = args.pods.seed.into_iter().fold(args.control_plane.options(), Options::seed);
    let options = args.kubernetes.iter().fold(options, Options::kubernetes).load_balancers();
    let (display, options) = Display::attach(options);
    if let Some(scenario) = scenario {
        return of_scenario(&scenario, options, display, staged, interrupt).await;
    }
    let nodes = NodeGroup::new(args.nodes).behaviour(args.pods.behaviour());
    let nodes = args.pods.traffic.into_iter().fold(nodes, NodeGroup::traffic);
    let stay_up = async {
        let cluster = Cluster::start(nodes, &options).await?;
        let _published = announce(&cluster, display, staged).await.map_err(Failure::environment)?;
        Err(cluster.failed().await.into())
    };
    let path = &args.write_kubeconfig;
    tokio::select! {
        failure = stay_up => failure,
        is_up = async { interrupt.wait().await; path.exists() } => interrupted(is_up),
    }
}

async fn of_scenario(
    scenario: &Scenario,
    options: Options,
    display: Display,
    staged: Staged,
    mut interrupt: Interrupt,
) -> Result<Status, Failure> {
    let out = tempfile::Builder::new().prefix("kubegale-cluster-").tempdir();
    let out = out.map_err(|error| {
        Failure::environment(format!("could not make a folder for the logs: {error}"))
    })?;
    let mut published = None;
    let ready = async |cluster: &Cluster, failed: Vec<Check>| {
        published = Some(announce(cluster, display, staged).await?);
        for Check { name, message, .. } in failed {
            output::to_stderr(&format!("warning: {}: {}\n", plain(name), plain(message)));
        }
        Ok(())
    };
    match kubegale::keep_up(scenario, &options.out(out.path()), interrupt.wait(), ready).await {
        Ok(run) => {
            output::to_stdout(&Text::of(run.report()).to_string());
            Ok(run.report().verdict.into())
        }
        Err(error) if error.kind() == ErrorKind::Interrupted => interrupted(published.is_some()),
        Err(error) => Err(error.into()),
    }
}

/// Ctrl-C is how a cluster that is up is meant to end, and so gets no message.
fn interrupted(is_up: bool) -> Result<Status, Failure> {
    if is_up { Ok(Status::Interrupted) } else { Err(Failure::interrupted()) }
}

async fn announce(
    cluster: &Cluster,
    display: Display,
    staged: Staged,
) -> Result<Published, String> {
    // A convenience for those who have none. The cluster works without it.
    let kubectl = cluster.kubectl().await.map_or_else(plain, |path| plain(path.display()));
    drop(display);
    let published = staged.publish(cluster.kubeconfig())?;
    output::to_stdout(&format!(
        "The cluster is up until Ctrl-C.\n  kubeconfig: {}\n  kubectl: {kubectl}\n  logs: {}\n",
        plain(published.path.display()),
        plain(cluster.logs().display())
    ));
    Ok(published)
}
