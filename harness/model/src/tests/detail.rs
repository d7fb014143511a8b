use super::*;
use crate::report::detail::Detail;

fn detail(run: &Run) -> Detail {
    crate::report::examine(&History::parse(run.file().as_bytes()).unwrap()).1
}

#[test]
fn a_pod_has_one_row_and_so_has_one_that_never_came() {
    let mut run = Run::expecting("podStartup.max < 5s");
    run.scale(1000, 2).pod(1100, 0, |_| {}).started(1300, 1600, 0);
    run.of_op(2000, |op| Event::PodDeleteRequested { op, uid: "uid-0".into(), due: ms(2000) })
        .marked(2500, 0)
        .gone(4000, 0);
    let rows = detail(&run).pods;
    assert_eq!(rows[0].start.as_ref().unwrap().legs, [0.6, 0.1, 0.2, 0.3, 0.0].map(Some));
    assert_eq!(
        rows[0].deletion.as_ref().unwrap().legs,
        [Some(2.0), Some(0.5), Some(1.5), None, None]
    );
    assert_eq!(
        (rows[1].name.as_str(), rows[1].start.as_ref().unwrap().outcome),
        ("", "unfinished")
    );
    assert_eq!(detail(&run).pod_percentiles[3], ("request_to_ready", [None; 3]));
}

#[test]
fn thinning_keeps_a_brief_dip() {
    let mut run = Run::expecting("podStartup.max < 5s");
    run.scale(0, 1).started(10, 20, 0).pod(300_100, 0, |pod| pod.ready = false).ready(300_101, 0);
    let ready = &detail(&run).timeline[0].lines[3];
    assert_eq!(ready.points[ready.points.len() - 2..], [(300.1, 0.0), (300.101, 1.0)]);
}
