//! The steps that start, end and pause the replicas of a process.

use std::time::Duration;

use futures::future::join_all;
use kubegale_model::{history::Event, scenario::ProcessAction};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep},
};

use super::{Replicas, leader, replicas::Replica};
use crate::{
    backend::log_of,
    error::Result,
    exec::{Runner, processes::READY_WITHIN, runner::GLANCE, running::Log},
};

/// A workload that has just been applied has its pods bound in this time.
const FIRST_POD: Duration = Duration::from_secs(2);

pub(in crate::exec) async fn signal(
    runner: &Runner<'_>,
    (name, is_for_leader): (&str, bool),
    action: ProcessAction,
) -> Result<()> {
    let (replicas, scraper) = (&runner.processes.replicas, &runner.scraper);
    let untouched = |reason: String| {
        _ = runner.recorder.record(Event::ProcessUntouched { name: name.to_owned(), reason })
    };
    if is_for_leader {
        match leader::find(runner, name).await {
            Ok(lease) => {
                scraper.scrape_now(name).await;
                lease
                    .time_failover(
                        runner,
                        name,
                        order(replicas, name, action, |it| it.pod.name == lease.pod),
                    )
                    .await
            }
            Err(reason) => untouched(reason),
        }
    } else if action != ProcessAction::Start {
        if action != ProcessAction::Resume && replicas.instances(name).is_empty() {
            untouched("a step was to end or pause it while none of its pods ran".to_owned());
        }
        if action.ends_it() {
            replicas.table().ended.insert(name.to_owned());
        }
        scraper.through_signal(name, action, order(replicas, name, action, |_| true)).await;
    }
    if action.starts_it() {
        let had_ended = replicas.table().ended.remove(name);
        order(replicas, name, ProcessAction::Start, |_| true).await;
        if had_ended {
            scraper.after_signal(name, action).await;
        }
        until_ready(runner, name).await;
    } else if action == ProcessAction::Resume {
        scraper.after_signal(name, action).await;
    }
    Ok(())
}

/// Returns once each replica that is `chosen` has done all of `action` but a restart's start.
async fn order(
    replicas: &Replicas,
    name: &str,
    action: ProcessAction,
    chosen: impl Fn(&Replica) -> bool,
) {
    let answers = Vec::from_iter(replicas.table().of(name).filter(|it| chosen(it)).map(|it| {
        let (done, answer) = oneshot::channel();
        let _ = it.orders.send((action, done));
        answer
    }));
    join_all(answers).await;
}

async fn until_ready(runner: &Runner<'_>, name: &str) {
    let began = Instant::now();
    let problem = loop {
        {
            let table = runner.processes.replicas.table();
            let all = Vec::from_iter(table.of(name).filter(|it| !it.pod.is_deleting()));
            match all.iter().find(|it| !it.is_ready) {
                None if all.is_empty() && began.elapsed() < FIRST_POD => {}
                None => return,
                Some(late) if began.elapsed() < READY_WITHIN + late.delay => {}
                // Some programs are Ready only while they lead.
                Some(_) if all.iter().any(|it| it.is_ready) => return,
                Some(late) => break late.problem.clone().unwrap_or_default(),
            }
        }
        sleep(GLANCE).await;
    };
    let log = Log { path: log_of(name, &runner.environment.control_plane.logs) };
    runner.processes.give_up(name, &log, &problem, runner.recorder).await;
}
