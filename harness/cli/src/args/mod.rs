//! The command line.

mod compare;
mod search;

use std::{
    net::SocketAddr,
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
};

use clap::{Parser, Subcommand};
pub(crate) use compare::{AbArgs, CompareArgs, GateArgs, Variation};
use ipnet::Ipv4Net;
use kubegale::{
    Backend, Fault, Options, Profile, Shard,
    scenario::{Behaviour, Lifecycle, NodeTraffic, Scenario},
};
pub(crate) use search::{ExploreArgs, SweepArgs};

const SEARCH_STATUSES: &str = "Exit status: 0 nothing found, 1 a finding, 2 bad input, \
    3 the cluster or the machine failed, 4 inconclusive, 130 interrupted.";

const EXIT_STATUSES: &str = "Exit status: 0 pass, 1 an expectation failed, 2 bad input, \
    3 the cluster or the machine failed, 4 inconclusive, 130 interrupted.";

const COMPARE_STATUSES: &str = "Exit status: 0 no regression, 1 a regression past the tolerance, 2 bad input, \
    4 too few runs, or an interval that spans the tolerance.";

/// End-to-end scale tests for Kubernetes, on a real control plane with fake nodes.
#[derive(Parser)]
#[command(name = "kubegale", version, after_help = EXIT_STATUSES)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run scenarios, each on a fresh cluster, and judge them
    #[command(after_help = EXIT_STATUSES)]
    Run(RunArgs),
    /// Look for bugs that show only after a crash, a failed write or a late watch
    #[command(after_help = SEARCH_STATUSES)]
    Explore(ExploreArgs),
    /// Run a scenario at several sizes, and fit how each cost grows
    #[command(after_help = SEARCH_STATUSES)]
    Sweep(SweepArgs),
    /// List the built-in scenarios, suites, faults and releases
    List,
    /// Print a built-in scenario, to read or to start from
    Show {
        #[arg(value_name = "NAME")]
        name: String,
    },
    /// Write a commented scenario to start from
    Init {
        #[arg(default_value = "scenario.yaml")]
        file: PathBuf,
    },
    /// Check scenario files and their manifests, without a cluster
    Validate {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        params: ParamArgs,
    },
    /// Judge a saved run again, and rebuild its reports
    Check(CheckArgs),
    /// Say whether one set of runs is worse than another
    #[command(after_help = COMPARE_STATUSES)]
    Compare(CompareArgs),
    /// Show each measure over saved runs, and the run at which it turned
    Trend(TrendArgs),
    /// Run two variants in turn, and compare them
    #[command(after_help = COMPARE_STATUSES)]
    Ab(AbArgs),
    /// Keep a cluster with fake nodes and the metrics API up, until interrupted
    Cluster(ClusterArgs),
    /// Run the fake node daemon alone, against any cluster, until interrupted
    #[command(after_help = "With no --manage flag, it takes on the nodes that are annotated \
        kwok.x-k8s.io/node=fake, and those that kubegale registered. It never takes on a node that \
        has a real kubelet.")]
    Node(NodeArgs),
    /// Remove what killed runs left: in an existing cluster, or else on this machine
    Clean(AccessArgs),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of scenario files, for editors
    Schema,
}

#[derive(clap::Args)]
pub(crate) struct TrendArgs {
    /// A folder that holds runs
    pub(crate) dir: PathBuf,
    /// Print the figures and the turns as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Write trend.html here, and not beside the runs
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct CheckArgs {
    /// The folder of one run, or one that holds several
    pub(crate) run_dir: PathBuf,
    /// Print the report of one run as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Write the reports here, and leave the run's folder as it is
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
}

#[derive(clap::Args, Clone)]
pub(crate) struct RunArgs {
    /// A built-in name or the path of a file
    #[arg(value_name = "SCENARIO", required_unless_present = "suite")]
    pub(crate) scenarios: Vec<PathBuf>,
    /// Run each scenario of a built-in suite
    #[arg(long, value_name = "NAME")]
    pub(crate) suite: Option<String>,
    #[command(flatten)]
    pub(crate) params: ParamArgs,
    /// Where the control plane runs [default: local; kind with --kind-image; existing with --kubeconfig]
    #[arg(long, value_name = "local|kind|existing")]
    pub(crate) backend: Option<Backend>,
    /// kind's node image [default: the release's stock image]
    #[arg(long, value_name = "IMAGE")]
    pub(crate) kind_image: Option<String>,
    #[command(flatten)]
    pub(crate) access: AccessArgs,
    /// Drop the checks of these measures that cannot be made on the existing cluster, such as errorLogs
    #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',', requires = "kubeconfig")]
    pub(crate) drop: Vec<String>,
    /// Run the fake node daemon inside the existing cluster, as pods of this image
    #[arg(long, value_name = "IMAGE", requires = "kubeconfig")]
    pub(crate) daemon_image: Option<String>,
    /// How many such pods share the nodes
    #[arg(long, value_name = "N", default_value = "2", requires = "daemon_image")]
    pub(crate) shards: NonZeroU16,
    /// Releases such as 1.33 or 1.33.4, or `all` that are pinned [default: the newest pinned]
    #[arg(long, value_name = "V[,V...]", value_delimiter = ',')]
    pub(crate) kubernetes: Vec<String>,
    #[command(flatten)]
    pub(crate) control_plane: ControlPlaneArgs,
    /// Make the fakes misbehave; `kubegale list` names the faults
    #[arg(long = "fault", value_name = "NAME")]
    pub(crate) faults: Vec<Fault>,
    /// Have the faults that hit only some pods hit one in N
    #[arg(long, value_name = "N", requires = "faults")]
    pub(crate) fault_one_in: Option<NonZeroU32>,
    /// Run this build of the cluster autoscaler in place of the scenario's own, or of the stand-in
    #[arg(long, value_name = "FILE")]
    pub(crate) autoscaler: Option<PathBuf>,
    /// Run each scenario N times, with seeds that count up, and give the spread
    #[arg(long, value_name = "N", default_value = "1")]
    pub(crate) repeat: NonZeroU16,
    /// The seed of every random choice [default: a new one, which the report gives]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// Each run gets a folder below this one
    #[arg(long, value_name = "DIR", default_value = "kubegale-runs")]
    pub(crate) out: PathBuf,
    /// Save CPU and heap profiles of the control plane during this phase
    #[arg(long, value_name = "PHASE")]
    pub(crate) pprof: Vec<String>,
    /// Put a proxy between the API server and this process or component, even if no step disturbs it
    #[arg(long, value_name = "COMPONENT")]
    pub(crate) proxy: Vec<String>,
    /// After the report, keep the cluster up until interrupted
    #[arg(long)]
    pub(crate) keep: bool,
}

#[derive(clap::Args, Clone)]
pub(crate) struct ParamArgs {
    /// Set one of the scenario's `params`
    #[arg(long, value_name = "NAME=VALUE", value_parser = SettingParser)]
    pub(crate) set: Vec<(String, String)>,
}

/// With a function as the parser, clap would quote an invalid value, which can be a secret.
#[derive(Clone)]
struct SettingParser;

impl clap::builder::TypedValueParser for SettingParser {
    type Value = (String, String);

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<Self::Value, clap::Error> {
        let (name, value) =
            text.to_str().and_then(|text| text.split_once('=')).ok_or_else(|| {
                let message = "invalid value for '--set': expected NAME=VALUE, such as nodes=100";
                command.clone().error(clap::error::ErrorKind::ValueValidation, message)
            })?;
        Ok((name.to_owned(), value.to_owned()))
    }
}

#[derive(clap::Args)]
pub(crate) struct ClusterArgs {
    /// A built-in name or a file: take its steps, and keep its nodes, settings, rules and processes up
    #[arg(conflicts_with_all = ["nodes", "lifecycle", "behaviour", "traffic", "dual_stack"])]
    pub(crate) scenario: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) params: ParamArgs,
    /// How many fake nodes
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(..=i64::from(Scenario::MOST_NODES)))]
    pub(crate) nodes: u32,
    /// Appears once pods can be scheduled, and is removed at the end
    #[arg(long, value_name = "FILE")]
    pub(crate) write_kubeconfig: PathBuf,
    /// A release, such as 1.33 or 1.33.4 [default: the newest pinned]
    #[arg(long, value_name = "V")]
    pub(crate) kubernetes: Option<String>,
    #[command(flatten)]
    pub(crate) pods: PodArgs,
    #[command(flatten)]
    pub(crate) control_plane: ControlPlaneArgs,
}

#[derive(clap::Args)]
pub(crate) struct NodeArgs {
    #[command(flatten)]
    pub(crate) access: AccessArgs,
    /// In place of --kubeconfig, use the ServiceAccount of the pod that this runs in
    #[arg(long, conflicts_with = "kubeconfig", required_unless_present = "kubeconfig")]
    pub(crate) in_cluster: bool,
    /// Take only a share of the nodes, as one of COUNT daemons
    #[arg(long, value_name = "INDEX/COUNT")]
    pub(crate) shard: Option<Shard>,
    /// Register so many nodes, named kubegale-0, kubegale-1 and so on
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=i64::from(Scenario::MOST_NODES)))]
    pub(crate) nodes: u32,
    /// The most pods on each node that it registers
    #[arg(long, value_name = "N", default_value_t = 110)]
    pub(crate) max_pods: u32,
    /// Take on every node that has no real kubelet
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) manage_all_nodes: Option<bool>,
    /// Take on the node with this name
    #[arg(long, value_name = "NAME")]
    pub(crate) manage_single_node: Option<String>,
    /// Take on the nodes whose labels match
    #[arg(long, value_name = "SELECTOR")]
    pub(crate) manage_nodes_with_label_selector: Option<String>,
    /// Take on the nodes whose annotations match
    #[arg(long, value_name = "SELECTOR")]
    pub(crate) manage_nodes_with_annotation_selector: Option<String>,
    /// How long a node's Lease lasts; it is renewed four times as often [default: 40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=86_400))]
    pub(crate) node_lease_duration_seconds: Option<u32>,
    /// Where pod IPs come from [default: 198.18.0.0/15]
    #[arg(long, value_name = "IPV4/BITS", value_parser = network)]
    pub(crate) cidr: Option<Ipv4Net>,
    /// Where to serve /healthz, /readyz and /metrics [default: 127.0.0.1:10247, or a free port]
    #[arg(long, value_name = "[IP]:PORT", value_parser = address)]
    pub(crate) server_address: Option<SocketAddr>,
    #[command(flatten)]
    pub(crate) pods: PodArgs,
}

fn network(text: &str) -> Result<Ipv4Net, &'static str> {
    text.parse().map_err(|_| "expected an IPv4 network, such as 10.0.0.0/16")
}

/// As in Go, a port alone stands for every address.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let every = if text.starts_with(':') { "0.0.0.0" } else { "" };
    format!("{every}{text}")
        .parse()
        .map_err(|_| "expected an address such as 127.0.0.1:10247 or :10247")
}

#[derive(clap::Args, Clone)]
pub(crate) struct AccessArgs {
    /// How to reach an existing cluster
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The context in that file [default: its current one]
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    pub(crate) context: Option<String>,
}

impl AccessArgs {
    pub(crate) fn add_to(&self, options: Options) -> Options {
        self.context
            .iter()
            .fold(self.kubeconfig.iter().fold(options, Options::existing), Options::context)
    }
}

#[derive(clap::Args)]
pub(crate) struct PodArgs {
    /// `kubelet` makes every write that a kubelet does; `instant` makes the fewest
    #[arg(long, value_name = "kubelet|instant")]
    lifecycle: Option<Lifecycle>,
    /// How pods behave where no annotation says, such as '{start: 1s..3s, events: true}'
    #[arg(long, alias = "behavior", value_name = "YAML")]
    behaviour: Option<Behaviour>,
    /// Give each pod an IPv6 address too
    #[arg(long)]
    dual_stack: bool,
    /// With `kubelet`, each node has a kubelet's own identity, connection and watches
    #[arg(long, value_name = "shared|kubelet")]
    pub(crate) traffic: Option<NodeTraffic>,
    /// The seed of every random choice [default: a new one]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
}

impl PodArgs {
    pub(crate) fn behaviour(&self) -> Behaviour {
        let given = self.behaviour.clone().unwrap_or_default();
        let given = self.lifecycle.into_iter().fold(given, Behaviour::lifecycle);
        if self.dual_stack { given.dual_stack(true) } else { given }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct ControlPlaneArgs {
    /// `fast` lifts client rate limits and shortens HPA timers; `stock` keeps upstream's; `large` suits thousands of nodes [default: the scenario's, or fast]
    #[arg(long, value_name = "fast|stock|large")]
    pub(crate) profile: Option<Profile>,
    /// A release of etcd, such as 3.6 or 3.6.4 [default: 3.4.16 with a pinned Kubernetes, or else 3.5]
    #[arg(long, value_name = "V")]
    pub(crate) etcd: Option<String>,
    /// Use the programs in this folder; those it lacks come from the pinned release
    #[arg(long, value_name = "DIR")]
    pub(crate) bin_dir: Option<PathBuf>,
}

impl ControlPlaneArgs {
    pub(crate) fn options(&self) -> Options {
        let options = self.profile.into_iter().fold(Options::new(), Options::profile);
        let options = self.etcd.iter().fold(options, Options::etcd);
        self.bin_dir.iter().fold(options, Options::bin_dir)
    }
}
