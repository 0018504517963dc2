//! Bodies run as several copies at once.

use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::{FAILS, XFAILS, check};
use crate::watch::take_journal;

#[test]
fn markers_set_the_copies_and_the_worst_copy_decides() {
    let project = Project::new("threads").fixture("threads").on(&Scenario::h100());
    let project = project.env("GPUGATE_THREADS_PER_TEST", "4").env("GPUGATE_ITERATIONS", "3");
    for runner in Runner::BOTH {
        let table = [
            ("one_copy_panics_before_the_barrier", FAILS, "copy two gives up"),
            ("a_failure_beats_a_skip", FAILS, "copy three fails"),
            ("a_failure_beats_an_expected_one", FAILS, "a new bug"),
            ("an_expected_failure_on_a_helper_thread", XFAILS, "the known bug"),
        ];
        check(&project.run(runner, &[]), runner, 11, &table);
        for (test, copies) in
            [("as_asked", 4), ("fixed", 6), ("capped", 2), ("single", 1), ("safe_here", 4)]
        {
            let thrice = |index| vec![format!("{index} of {copies}"); 3];
            assert_eq!(
                take_journal(&project, test),
                (0..copies).flat_map(thrice).collect::<Vec<_>>()
            );
        }
    }
}
