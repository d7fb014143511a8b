//! A test case for each check.

use std::time::{Duration, TryFromFloatSecsError};

use kubegale::report::{Check, Report, SearchReport, Verdict};
use kubegale_model::report::detail::Detail;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Rendered;
use crate::{output::plain, words};

fn suite(scenario: &str, checks: &[Check]) -> Result<TestSuite, TryFromFloatSecsError> {
    let scenario = plain(scenario);
    let mut suite = TestSuite::new(&scenario);
    for check in checks {
        let mut status = match check.verdict {
            Verdict::Pass => TestCaseStatus::success(),
            Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            // A skip would show as green.
            Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        let lines = Vec::from_iter([&check.message].into_iter().chain(&check.evidence).map(plain));
        status
            .set_type(check.verdict.to_string())
            .set_message(&lines[0])
            .set_description(lines.join("\n"));
        let mut case = TestCase::new(plain(&check.name), status);
        case.set_classname(&scenario).set_system_out(&lines[0]);
        case.set_time(Duration::try_from_secs_f64(check.seconds.unwrap_or(0.0))?);
        suite.add_test_case(case);
    }
    Ok(suite)
}

fn document(suite: TestSuite) -> Rendered {
    let mut all = quick_junit::Report::new("kubegale");
    all.add_test_suite(suite);
    Ok(all.to_string()?.into())
}

pub(super) fn of_search(report: &SearchReport) -> Rendered {
    let mut suite = suite(&format!("{}: {}", report.scenario, report.search), &report.checks)?;
    suite.set_system_out(String::from_iter(report.notes.iter().map(|it| plain(it) + "\n")));
    document(suite)
}

pub(super) fn of(report: &Report, detail: &Detail) -> Rendered {
    let mut suite = suite(&report.scenario, &report.checks)?;
    let diagnosis = report
        .diagnosis
        .iter()
        .map(|it| format!("In {}: {}\n", plain(words::phase_of(it)), plain(&it.message)));
    let caveats = words::caveats(report).into_iter().map(|line| plain(line) + "\n");
    suite.set_system_out(String::from_iter(diagnosis.chain(caveats)));
    suite.set_time(Duration::try_from_secs_f64(detail.seconds)?);
    suite.add_property(("kubernetes", &*plain(words::release(&report.setup))));
    suite.add_property(("setup", &*plain(words::setup_line(&report.setup))));
    document(suite)
}
