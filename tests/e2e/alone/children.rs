//! The programs of a cluster, as children of the test.

use std::{fs, process::Command, thread};

use kubegale::{
    Cluster, Options,
    report::Verdict,
    scenario::{NodeGroup, Step},
};
use serial_test::serial;

use crate::options;

/// The status of each child of this process, by Linux's `/proc`.
fn children() -> Vec<String> {
    let parent = format!("PPid:\t{}\n", std::process::id());
    let statuses = fs::read_dir("/proc").unwrap().flatten();
    let statuses =
        statuses.filter_map(|entry| fs::read_to_string(entry.path().join("status")).ok());
    statuses.filter(|status| status.contains(&parent)).collect()
}

/// Its process id.
fn child_named(name: &str) -> String {
    let status = children().into_iter().find(|it| it.starts_with(&format!("Name:\t{name}\n")));
    status.unwrap().lines().find_map(|it| it.strip_prefix("Pid:\t")).unwrap().to_owned()
}

#[test]
#[serial]
fn a_panic_leaves_no_process_and_no_file() {
    #[tokio::main(flavor = "current_thread")]
    async fn failing_test() {
        let cluster = Cluster::start(NodeGroup::new(1), &Options::new()).await.unwrap();
        std::panic::panic_any((children().len(), cluster.kubeconfig().to_owned()));
    }

    let panic = thread::spawn(failing_test).join().unwrap_err();
    let (children_before, kubeconfig) = *panic.downcast::<(usize, std::path::PathBuf)>().unwrap();
    assert!(children_before >= 4);
    assert_eq!(children().len(), 0);
    assert!(!kubeconfig.parent().unwrap().exists());
}

#[tokio::test]
#[serial]
#[ignore = "it is slow; ci/thorough runs it"]
async fn a_component_that_panics_after_the_boot_is_a_finding() {
    let scenario = crate::with_nodes("\nexpect: [errorLogs.count == 0]");
    let options = options().backend(kubegale::Backend::Local);
    let run = kubegale::run_with(&scenario, &options, async |test| {
        // The Go runtime ends with a stack trace at this signal, as it does at a panic.
        let mut kill = Command::new("sh");
        kill.args(["-c", "kill -ABRT $0", &child_named("kube-scheduler")]);
        assert!(kill.status()?.success());
        test.phase("wait", [Step::Sleep(std::time::Duration::from_secs(60))]).await?;
        Ok(())
    });
    let run = run.await.unwrap();
    assert_eq!(run.report().verdict, Verdict::Fail);
    crate::assert_check(&run, "kube-scheduler", Verdict::Fail, "SIGABRT");
}
