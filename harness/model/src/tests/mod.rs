//! Each test is a small history and the verdict that it must get.

mod api;
mod branches;
mod capacity;
mod cloud;
mod detail;
mod diagnosis;
mod health;
mod hpa;
mod laws;
mod left_out;
mod logs;
mod measures;
mod metrics;
mod objects;
mod outages;
mod owed;
mod pace;
pub(crate) mod parsers;
mod placement;
mod pods;
mod processes;
mod steps;

use crate::{
    history::{
        Event, FORMAT_VERSION, GapCause, Header, History, Moment, OpStart, PodPhase, PodState,
        Record,
    },
    judge::Check,
    plan::{Op, OpId},
    report::Report,
    scenario::Scenario,
};

const WEB: &str = "web";

fn ms(milliseconds: u64) -> Moment {
    Moment(milliseconds * 1_000_000)
}

/// A run of the workload `web`, with times in milliseconds.
pub(crate) struct Run {
    scenario: Scenario,
    records: Vec<Record>,
    /// The operation that began last.
    op: OpId,
}

impl Run {
    /// `rest` is the scenario's phases and expectations.
    fn of(rest: &str) -> Self {
        let head = "version: 1\nname: t\nnodes: {n: {count: 1}}\nworkloads: {web: {cpu: 1}}";
        let scenario = Scenario::from_yaml(format!("{head}\n{rest}")).unwrap();
        Self { scenario, records: Vec::new(), op: OpId(0) }
    }

    pub(crate) fn expecting(expression: &str) -> Self {
        Self::of(&format!("expect: ['{expression}']"))
    }

    fn at(&mut self, time: u64, event: Event) -> &mut Self {
        self.records.push(Record { at: ms(time), event });
        self
    }

    /// Begins a step that stands directly in its phase.
    fn begin(&mut self, time: u64, phase: usize, step: usize) -> &mut Self {
        self.begin_op(time, &Op::of_step(&self.scenario, phase, step).unwrap())
    }

    fn begin_op(&mut self, time: u64, op: &Op) -> &mut Self {
        self.op.0 += 1;
        self.at(time, Event::OpStarted(OpStart::of(self.op, op).into()))
    }

    /// Records an event of the operation that began last.
    fn of_op(&mut self, time: u64, event: impl FnOnce(OpId) -> Event) -> &mut Self {
        self.at(time, event(self.op))
    }

    fn under_way(&mut self, time: u64) -> &mut Self {
        self.of_op(time, |op| Event::OpUnderWay { op })
    }

    fn end(&mut self, time: u64, timed_out: bool) -> &mut Self {
        self.of_op(time, |op| Event::OpEnded { op, timed_out })
    }

    fn scale(&mut self, time: u64, to: u32) -> &mut Self {
        self.at(time, Event::ScaleRequested { workload: WEB.into(), to, due: ms(time) });
        self.spec(time, to)
    }

    fn spec(&mut self, time: u64, replicas: u32) -> &mut Self {
        self.at(time, Event::SpecSeen { workload: WEB.into(), replicas, spec: None })
    }

    fn pod(&mut self, time: u64, pod: u32, edit: impl FnOnce(&mut PodState)) -> &mut Self {
        let uid = format!("uid-{pod}");
        let latest = self.records.iter().rev().find_map(|record| match &record.event {
            Event::PodSeen(state) if state.uid == uid => Some(PodState::clone(state)),
            _ => None,
        });
        let mut state = latest.unwrap_or_else(|| PodState {
            uid,
            name: format!("web-{pod}"),
            workload: WEB.into(),
            requests: [("cpu".into(), 100)].into(),
            ..PodState::default()
        });
        edit(&mut state);
        self.at(time, Event::PodSeen(state.into()))
    }

    fn bound(&mut self, time: u64, pod: u32) -> &mut Self {
        self.pod(time, pod, |pod| pod.node = Some("n-0".into()))
    }

    fn ready(&mut self, time: u64, pod: u32) -> &mut Self {
        self.pod(time, pod, |pod| (pod.phase, pod.ready) = (PodPhase::Running, true))
    }

    fn started(&mut self, bound: u64, ready: u64, pod: u32) -> &mut Self {
        self.bound(bound, pod).ready(ready, pod)
    }

    fn marked(&mut self, time: u64, pod: u32) -> &mut Self {
        self.pod(time, pod, |pod| pod.deleting = true)
    }

    fn gone(&mut self, time: u64, pod: u32) -> &mut Self {
        self.at(time, Event::PodGone { uid: format!("uid-{pod}") })
    }

    fn gap(&mut self, from: u64, to: u64, cause: GapCause) -> &mut Self {
        self.at(to, Event::Gap { from: ms(from), cause })
    }

    /// The contents of `history.jsonl`, for a run that ends after ten minutes.
    fn file(&self) -> String {
        let header = Header {
            format_version: FORMAT_VERSION,
            kubegale: "0".into(),
            started_at: String::new(),
            platform: "x86".into(),
            cores: 2,
            backend: Default::default(),
            profile: Default::default(),
            seed: 0,
            faults: Vec::new(),
            fault_one_in: None,
            scenario: self.scenario.clone(),
        };
        let event = Event::RunEnded { records: self.records.len() as u64, stopped_by: None };
        let end = Record { at: ms(600_000), event };
        let mut lines = vec![serde_json::to_string(&header)];
        lines.extend(self.records.iter().chain([&end]).map(serde_json::to_string));
        lines.into_iter().map(|line| line.unwrap() + "\n").collect()
    }

    pub(crate) fn report(&self) -> Report {
        crate::report::judge(&History::parse(self.file().as_bytes()).unwrap())
    }

    pub(crate) fn examine(&self) -> (Report, crate::report::detail::Detail) {
        crate::report::examine(&History::parse(self.file().as_bytes()).unwrap())
    }

    /// The first check whose name contains `name`.
    fn check(&self, name: &str) -> Check {
        self.report().checks.into_iter().find(|check| check.name.contains(name)).unwrap()
    }
}

/// Asserts a check's verdict, and a part of its grounds.
#[track_caller]
fn assert_check(check: &Check, verdict: crate::base::Verdict, quote: &str) {
    let grounds = format!("{}\n{}", check.message, check.evidence.join("\n"));
    assert!(check.verdict == verdict && grounds.contains(quote), "{quote}: {check:#?}");
}

fn labels(pairs: &[(&str, &str)]) -> crate::base::Labels {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

mod saved_runs {
    use super::*;
    use crate::report::Verdict;

    fn passing() -> String {
        let mut run = Run::expecting("podStartup.max < 5s");
        assert_eq!(run.scale(0, 1).started(10, 20, 0).report().verdict, Verdict::Pass);
        run.file()
    }

    #[test]
    fn a_history_cut_off_at_any_byte_never_passes() {
        let file = passing();
        for length in 0..file.trim_end().len() {
            if let Ok(history) = History::parse(&file.as_bytes()[..length]) {
                assert_eq!(
                    crate::report::judge(&history).verdict,
                    Verdict::Inconclusive,
                    "{length}"
                );
            }
        }
    }

    #[test]
    fn a_lost_line_is_noticed() {
        let file = passing();
        let kept: Vec<&str> = file.lines().filter(|line| !line.contains("specSeen")).collect();
        let error = History::parse(kept.join("\n").as_bytes()).unwrap_err();
        assert!(error.to_string().contains("wrote 4 records, but 3 are here"), "{error}");
    }

    #[test]
    fn a_line_without_end_is_refused() {
        let error = History::parse(std::io::BufReader::new(std::io::repeat(b'x'))).unwrap_err();
        assert_eq!(error.to_string(), "line 1: it is longer than the limit of 128 MiB");
    }

    #[test]
    fn a_damaged_history_is_refused_or_judged() {
        let file = passing();
        proptest::proptest!(crate::seeded(), |(text in crate::tests::parsers::damaged(vec![file.clone()]))| {
            if let Ok(history) = History::parse(text.as_bytes()) {
                proptest::prop_assert!(!crate::report::examine(&history).0.checks.is_empty());
            }
        });
    }

    #[test]
    fn a_newer_format_is_refused() {
        let file = passing().replace(r#""formatVersion":2"#, r#""formatVersion":99"#);
        let error = History::parse(file.as_bytes()).unwrap_err();
        assert!(error.to_string().contains("use a newer one"), "{error}");
    }
}
