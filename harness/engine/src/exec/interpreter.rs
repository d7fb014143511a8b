//! Walks a plan: sequences, parallel and background branches, and loops. It knows no cluster.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt, StreamExt, TryStreamExt,
    channel::mpsc,
    future::{BoxFuture, try_join_all},
};
use kubegale_model::{
    plan::{Effect, Loop, Op, Plan},
    scenario::Scenario,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::error::{Error, Result};

/// A loop with no number of rounds would otherwise spin on steps that take no time.
const SHORTEST_ROUND: Duration = Duration::from_millis(10);
const MOST_BACKGROUND_BRANCHES: usize = 10_000;

pub(super) trait Executor: Sync {
    /// A missed deadline is no error. An error ends all branches.
    fn execute(&self, op: Op, stop: Stop) -> impl Future<Output = Result<()>> + Send;
}

/// Tells a background branch that the phase's other steps have ended. Other branches never hear it.
#[derive(Clone, Default)]
pub(super) struct Stop(Option<watch::Receiver<bool>>);

impl Stop {
    pub(super) fn is_set(&self) -> bool {
        self.0.as_ref().is_some_and(|it| *it.borrow())
    }

    pub(super) async fn wait(&self) {
        match self.0.clone() {
            Some(mut stop) => drop(stop.wait_for(|&it| it).await),
            None => std::future::pending().await,
        }
    }

    /// Returns false if the stop comes before `work` is done.
    pub(super) async fn allows(&self, work: impl Future<Output = ()>) -> bool {
        tokio::select! { biased;
            () = work => true,
            () = self.wait() => false,
        }
    }
}

/// Returns once every branch has ended.
pub(super) async fn interpret(
    plan: Plan,
    scenario: &Scenario,
    executor: &impl Executor,
) -> Result<()> {
    let ((starter, started), (ending, is_over)) = (mpsc::unbounded(), watch::channel(false));
    let walker = &Walker { scenario, executor, is_over, backgrounds: Arc::default() };
    let foreground = async {
        walker
            .walk(
                plan,
                &Branch { stop: Stop::default(), faults: Mutex::default(), starter, _count: None },
            )
            .await?;
        ending.send_replace(true);
        Ok(())
    };
    // The stream ends when the last branch has dropped its starter.
    let backgrounds = started.map(Ok).try_for_each_concurrent(None, |(plan, branch)| async move {
        walker.walk(plan, &branch).await
    });
    tokio::try_join!(foreground, backgrounds.boxed()).map(drop)
}

struct Walker<'a, E> {
    scenario: &'a Scenario,
    executor: &'a E,
    is_over: watch::Receiver<bool>,
    /// Each background branch under way holds a clone.
    backgrounds: Arc<()>,
}

/// The foreground or one background branch, with any parallel branches inside it.
struct Branch {
    stop: Stop,
    /// What a background branch has broken and not yet mended.
    faults: Mutex<Vec<Effect>>,
    starter: mpsc::UnboundedSender<(Plan, Branch)>,
    _count: Option<Arc<()>>,
}

impl Branch {
    /// The stop for `op`, if it is to be taken. A stopped branch only mends what it has broken, so
    /// that the next phase does not depend on where the branch had got to.
    fn admit(&self, op: &Op) -> Option<Stop> {
        let (Some(effect), true) = (&op.effect, op.place.is_background) else {
            return (!self.stop.is_set()).then(|| self.stop.clone());
        };
        let mut faults = self.faults.lock().unwrap_or_else(PoisonError::into_inner);
        if self.stop.is_set() {
            return (!effect.is_fault() && faults.iter().any(|it| effect.mends(it)))
                .then(Stop::default);
        }
        faults.retain(|it| it != effect && !effect.mends_all_of(it));
        if effect.is_fault() {
            faults.push(effect.clone());
        }
        Some(self.stop.clone())
    }
}

impl<E: Executor> Walker<'_, E> {
    fn walk<'w>(&'w self, plan: Plan, branch: &'w Branch) -> BoxFuture<'w, Result<()>> {
        match plan {
            Plan::Op(op) => async move {
                let Some(stop) = branch.admit(&op) else { return Ok(()) };
                self.executor.execute(*op, stop).await
            }
            .boxed(),
            Plan::Sequence(plans) => async move {
                for plan in plans {
                    self.walk(plan, branch).await?;
                    tokio::task::consume_budget().await;
                }
                Ok(())
            }
            .boxed(),
            Plan::Parallel(plans) => {
                let branches = Vec::from_iter(plans.into_iter().map(|it| self.walk(it, branch)));
                try_join_all(branches).map(|it| it.map(drop)).boxed()
            }
            Plan::Background(plan) => self.start(*plan, branch).boxed(),
            Plan::Repeat(rounds) => self.repeat(rounds, branch).boxed(),
        }
    }

    async fn start(&self, plan: Plan, parent: &Branch) -> Result<()> {
        if Arc::strong_count(&self.backgrounds) > MOST_BACKGROUND_BRANCHES {
            return Err(Error::bad_input(format!(
                "a loop has begun more than the limit of {MOST_BACKGROUND_BRANCHES} background branches"
            )));
        }
        let branch = Branch {
            stop: Stop(Some(self.is_over.clone())),
            faults: Mutex::default(),
            starter: parent.starter.clone(),
            _count: Some(Arc::clone(&self.backgrounds)),
        };
        let _ = parent.starter.unbounded_send((plan, branch));
        // The branch begins before the step that follows it.
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn repeat(&self, rounds: Box<Loop>, branch: &Branch) -> Result<()> {
        let (times, end) =
            (rounds.repeat.times, rounds.repeat.lasting.map(|it| Instant::now() + it));
        for round in 0..times.unwrap_or(u32::MAX) {
            let began = Instant::now();
            if branch.stop.is_set() || (round > 0 && end.is_some_and(|end| began >= end)) {
                break;
            }
            self.walk(rounds.round(round, self.scenario)?, branch).await?;
            if times.is_none() {
                sleep_until(began + SHORTEST_ROUND).await;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kubegale_model::plan::Action;
    use tokio::time::sleep;
    use tokio_test::{assert_pending, task};

    use super::*;

    /// Sleeps take their time, `kill: bomb` is an error, and every other step takes a second.
    struct Stopwatch {
        origin: Instant,
        log: Mutex<Vec<String>>,
    }

    impl Executor for Stopwatch {
        async fn execute(&self, op: Op, stop: Stop) -> Result<()> {
            let start = self.origin.elapsed().as_secs();
            match op.action {
                Action::Sleep(time) => _ = stop.allows(sleep(time)).await,
                Action::Signal(name, _) if name == "bomb" => {
                    return Err(Error::environment("bang"));
                }
                _ => sleep(Duration::from_secs(1)).await,
            }
            let entry =
                op.place.title(&format!("{start}-{}", self.origin.elapsed().as_secs()), &op.label);
            self.log.lock().unwrap().push(entry);
            Ok(())
        }
    }

    fn prepare(steps: &str) -> (Plan, Scenario, Stopwatch) {
        let text = format!(
            "{{version: 1, name: t, nodes: {{n: {{count: 3}}}}, processes: {{a: {{command: [a]}}, bomb: {{command: [b]}}}},
              phases: [{{name: p, steps: [{steps}]}}], expect: [errorLogs.count == 0]}}"
        );
        let scenario = Scenario::from_yaml(text).unwrap();
        let plan = Plan::of_phase(&scenario.phases[0], 0, &scenario);
        (plan, scenario, Stopwatch { origin: Instant::now(), log: Mutex::default() })
    }

    /// The operations in the order of their ends, and any error.
    async fn play(steps: &str) -> Vec<String> {
        let (plan, scenario, watch) = prepare(steps);
        let result = interpret(plan, &scenario, &watch).await;
        watch
            .log
            .into_inner()
            .unwrap()
            .into_iter()
            .chain(result.err().map(|it| it.to_string()))
            .collect()
    }

    #[tokio::test(start_paused = true)]
    async fn branches_begin_together_and_the_next_step_waits_for_the_slowest() {
        let log =
            play("parallel: [sleep: 9s, [sleep: 2s, parallel: [sleep: 3s, pause: a]]], resume: a")
                .await;
        let expected = [
            "0-2: sleep 2s (branch 2)",
            "2-3: pause a (branch 2, branch 2)",
            "2-5: sleep 3s (branch 2, branch 1)",
            "0-9: sleep 9s (branch 1)",
            "9-10: resume a",
        ];
        assert_eq!(log, expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_loop_counts_its_rounds_and_finishes_the_one_under_way() {
        let log = play("repeat: {times: 2, steps: [cordon: {names: ['n-${{ round }}']}]}").await;
        assert_eq!(log, ["0-1: cordon n-0 (round 0)", "1-2: cordon n-1 (round 1)"]);
        let log = play("repeat: {for: 7s, steps: [sleep: '${{ round + 1 }}s']}").await;
        assert_eq!((log.len(), log[3].as_str()), (4, "6-10: sleep 4s (round 3)"));
        assert_eq!(play("repeat: {for: 1s, steps: [sleep: 0s]}").await.len(), 100);
    }

    #[tokio::test(start_paused = true)]
    async fn a_round_that_is_made_during_the_run_is_checked_too() {
        let log = play("repeat: {for: 1h, steps: [cordon: {names: ['n-${{ round }}']}]}").await;
        assert!(
            log.len() == 4
                && log[3].starts_with("line 2")
                && log[3].contains("in round 3: no such node `n-3`"),
            "{log:?}"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_stopped_background_branch_only_mends_what_it_broke() {
        let steps = "kill: a, sleep: 1m, cordon: {}, start: a, restoreNodes: {}";
        let log = play(&format!("background: [repeat: {{steps: [{steps}]}}], sleep: 5s")).await;
        let expected = [
            "0-1: kill a (background, round 0)",
            "0-5: sleep 5s",
            "1-5: sleep 60s (background, round 0)",
            "5-6: start a (background, round 0)",
        ];
        assert_eq!(log, expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_background_branch_outlives_the_parallel_branch_that_began_it() {
        let log = play("parallel: [background: [sleep: 1h], sleep: 1s], sleep: 4s").await;
        assert_eq!(log[2], "0-5: sleep 3600s (branch 1, background)");
    }

    #[tokio::test(start_paused = true)]
    async fn an_error_in_one_branch_ends_all() {
        let log =
            play("background: [sleep: 1s, kill: bomb], parallel: [sleep: 1h, sleep: 2h]").await;
        assert_eq!(log, ["0-1: sleep 1s (background)", "bang"]);
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_wakes_a_phase_before_its_time() {
        let (plan, scenario, watch) = prepare("parallel: [sleep: 1m, sleep: 2m]");
        let mut phase = task::spawn(interpret(plan, &scenario, &watch));
        assert_pending!(phase.poll());
        sleep(Duration::from_secs(59)).await;
        assert!(!phase.is_woken());
        sleep(Duration::from_secs(62)).await;
        assert!(phase.is_woken());
        phase.await.unwrap();
    }
}
