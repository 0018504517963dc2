//! How many workers a pool starts before any is ready.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use gpugate_capabilities::driver::DeviceId;
use gpugate_rules::{Placement, RunPlan};

use super::{Call, Request, Seats, Turn};
use crate::body::Subject;
use crate::conduct::Order;
use crate::suite::{DeviceInfo, Header, Stamp};
use crate::variables::Variables;

fn header(gpu_tests: u32, is_count_exact: bool, slot_count: usize) -> Header {
    let id = DeviceId { uuid: [1; 16].into(), mig: false };
    Header {
        binary: "package::binary".into(),
        stamp: Stamp::of(&std::env::current_exe().unwrap()).unwrap(),
        devices: vec![DeviceInfo { id, label: String::new(), memory: 80 << 30, slot_count }],
        world: String::new(),
        gpu_tests,
        is_count_exact,
        threads_per_test: NonZeroU32::MIN,
        iterations: NonZeroU32::MIN,
        start_limit: Duration::MAX,
        is_nested: false,
        records: None,
    }
}

/// How many of eight tests that come together are told to start a worker.
fn starts(header: &Header, exclusive: bool, has_room: bool) -> usize {
    let order = Order {
        header,
        subject: Subject::Test(0),
        name: "test",
        run: &RunPlan { exclusive, ..RunPlan::default() },
        placements: &[Placement { devices: vec![0], ..Placement::default() }],
        fresh: false,
        is_repeat: false,
    };
    let mut seats = Seats::default();
    let turn = |_| {
        let call = Arc::new(Call::new(Request::new(&order, &Variables::default())));
        let id = seats.join(&call, header);
        seats.turn(id, &|| has_room)
    };
    (0..8).map(turn).filter(|turn| matches!(turn, Turn::Start(_))).count()
}

#[test]
fn only_a_suite_that_is_known_to_be_large_starts_several_workers_together() {
    let large = header(1_000, true, 16);
    assert_eq!(starts(&large, false, true), 3);
    assert_eq!(starts(&large, true, true), 1, "exclusive tests");
    assert_eq!(starts(&large, false, false), 1, "others hold the slots");
    assert_eq!(starts(&header(100, true, 16), false, true), 1, "few tests");
    assert_eq!(starts(&header(1_000, false, 16), false, true), 1, "nextest may have filtered them");
    assert_eq!(starts(&header(1_000, true, 1), false, true), 1, "EXCLUSIVE_PROCESS");
}
