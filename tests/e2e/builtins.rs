//! Each built-in scenario passes.

use kubegale::builtin;

macro_rules! passing {
    (#[$turn:meta] $run:path: $($(#[$attribute:meta])* $test:ident $(then $further:path)?),* $(,)?) => {
        $(
            #[tokio::test]
            $(#[$attribute])*
            #[$turn]
            async fn $test() {
                let name = stringify!($test).replace('_', "-");
                let run = $run(&kubegale::builtin::scenario(&name).unwrap()).await;
                run.assert_passed();
                $($further(&run);)?
            }
        )*

        pub(crate) const TESTS: &[&str] = &[$(stringify!($test)),*];
    };
}

pub(crate) use passing;

/// These have few pods, and their deadlines only end a wait for what will never happen.
mod side_by_side {
    passing!(
        #[serial_test::parallel] crate::run_side_by_side:
        #[ignore = "it is slow; ci/thorough runs it"]
        node_group_scale,
        #[ignore = "it is slow; ci/thorough runs it"]
        node_group_stockout,
        #[ignore = "it is slow; ci/thorough runs it"]
        node_upgrade,
        #[ignore = "it is slow; ci/thorough runs it"]
        configmap_watches,
    );
}

#[test]
fn every_builtin_has_a_test() {
    let tested = [crate::alone::builtins::TESTS, side_by_side::TESTS].concat();
    // The module `releases::bugs` tests these.
    let regressions = builtin::suite("regressions").unwrap();
    let untested = builtin::scenarios()
        .filter(|it| !tested.contains(&&*it.replace('-', "_")) && !regressions.contains(it));
    assert_eq!(Vec::from_iter(untested), [""; 0]);
}
