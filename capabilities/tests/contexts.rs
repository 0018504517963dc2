//! A worker's contexts, against the fake driver.

#![cfg(all(feature = "probe", target_os = "linux"))]
#![allow(unsafe_code)]

use std::process::Command;

use gpugate_capabilities::driver::{Contexts, DeviceId};
use gpugate_testkit::{EventKind, Fake, Scenario, attribute};

const IN_CHILD: &str = "CONTEXTS_TEST_CHILD";

/// Runs `body` in a copy of the calling test that has the fake driver. Only the first copy gets the
/// machine back.
fn on(scenario: Scenario, body: impl FnOnce(Vec<DeviceId>)) -> Option<Fake> {
    if std::env::var_os(IN_CHILD).is_some() {
        let id = |gpu: &gpugate_testkit::Gpu| DeviceId { uuid: gpu.uuid.0.into(), mig: false };
        body(scenario.gpus.iter().map(id).collect());
        return None;
    }
    let fake = Fake::new(&scenario);
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(IN_CHILD, "");
    let output = fake.apply(&mut command).output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("1 passed"), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    Some(fake)
}

/// Calls the driver as a test's body would, and expects success.
fn call(name: &str, [a, b, c]: [usize; 3]) {
    // SAFETY: these calls take up to three integers or pointers, which Linux passes in registers.
    let code = unsafe {
        let library = libloading::Library::new("libcuda.so.1").unwrap();
        library.get::<unsafe extern "C" fn(usize, usize, usize) -> i32>(name).unwrap()(a, b, c)
    };
    assert_eq!(code, 0, "{name}");
}

fn address_of(value: &mut u64) -> usize {
    std::ptr::from_mut(value).expose_provenance()
}

#[test]
fn devices_are_found_by_uuid_and_released_on_drop() {
    let fake = on(Scenario::unequal_pair(), |ids| {
        let contexts = Contexts::open(&ids).unwrap();
        assert_eq!([contexts.ordinal(0), contexts.ordinal(1)], [1, 0]);
        contexts.synchronize().unwrap();
        let mut current = 0;
        call("cuCtxGetDevice", [address_of(&mut current), 0, 0]);
        assert_eq!(current, 1);
    });
    if let Some(fake) = fake {
        use EventKind::{ContextCreate, ContextRelease, Init};
        let kinds: Vec<_> = fake.events().iter().map(|event| event.kind).collect();
        assert_eq!(kinds, [Init, ContextCreate, ContextCreate, ContextRelease, ContextRelease]);
        assert_eq!(fake.live_contexts(), []);
    }
}

#[test]
fn a_sticky_error_is_named() {
    on(Scenario::h100(), |ids| {
        let contexts = Contexts::open(&ids).unwrap();
        call("fakeLaunchFault", [700, 0, 0]);
        let error = contexts.synchronize().unwrap_err();
        assert_eq!(error.code(), Some(700));
        assert_eq!(
            error.to_string(),
            "cuCtxSynchronize returned 700 (CUDA_ERROR_ILLEGAL_ADDRESS): a kernel read or wrote outside its memory"
        );
    });
}

#[test]
fn each_changed_setting_is_seen() {
    on(Scenario::gpus(2), |ids| {
        let contexts = Contexts::open(&ids).unwrap();
        let mut threshold = 1 << 30;
        let changes = [
            ("cuCtxSetLimit", [0, 4096, 0], "a context limit"),
            ("cuCtxSetCacheConfig", [1, 0, 0], "the cache configuration"),
            ("cuDevicePrimaryCtxSetFlags_v2", [1, 4, 0], "the context's flags"),
            ("cuCtxEnablePeerAccess", [2, 0, 0], "peer access"),
            ("cuDevicePrimaryCtxReset_v2", [1, 0, 0], "the primary context"),
        ];
        let pools = contexts.settings().unwrap().pools();
        call("cuMemPoolSetAttribute", [2, 4, address_of(&mut threshold)]);
        assert_ne!(contexts.settings().unwrap().pools(), pools);
        for (name, arguments, expected) in changes {
            let before = contexts.settings().unwrap();
            assert_eq!(before.difference(&contexts.settings().unwrap()), None);
            call(name, arguments);
            contexts.synchronize().unwrap();
            assert_eq!(before.difference(&contexts.settings().unwrap()), Some(expected));
        }
    });
}

#[test]
fn every_limit_that_cuda_13_5_can_set_is_watched() {
    on(Scenario { cuda_version: 13_050, ..Scenario::t4() }, |ids| {
        let contexts = Contexts::open(&ids).unwrap();
        for limit in [0, 1, 2, 3, 4, 5, 6, 9, 10] {
            let before = contexts.settings().unwrap();
            call("cuCtxSetLimit", [limit, 4096, 0]);
            let difference = before.difference(&contexts.settings().unwrap());
            assert_eq!(difference, Some("a context limit"), "{limit}");
        }
    });
}

#[test]
fn memory_counts_plain_and_pooled_allocations() {
    on(Scenario::h100(), |ids| {
        let contexts = Contexts::open(&ids).unwrap();
        let before = contexts.memory().unwrap();
        let mut address = 0;
        call("cuMemAlloc_v2", [address_of(&mut address), 1, 0]);
        assert_eq!(before.free - contexts.memory().unwrap().free, 2 << 20);
        call("cuMemAllocAsync", [address_of(&mut address), 256, 0]);
        assert_eq!(contexts.memory().unwrap().pool_used, 256);
        call("cuMemPoolSetAttribute", [1, 4, address_of(&mut (1 << 30))]);
        call("cuMemFreeAsync", [address as usize, 0, 0]);
        assert_eq!(contexts.memory().unwrap().pool_reserved, 32 << 20);
        contexts.trim_pools().unwrap();
        assert_eq!(contexts.memory().unwrap().pool_reserved, 0);
    });
}

#[test]
fn an_old_driver_without_pools_or_context_ids_still_serves() {
    let scenario = Scenario::t4().attribute(attribute::MEMORY_POOLS_SUPPORTED, 0);
    on(scenario.without_symbol("cuCtxGetId").without_symbol("cuDeviceGetUuid_v2"), |ids| {
        let contexts = Contexts::open(&ids).unwrap();
        assert_eq!(contexts.settings().unwrap(), contexts.settings().unwrap());
        assert_eq!(contexts.memory().unwrap().total, 15_360 << 20);
    });
}

#[test]
fn a_prohibited_device_is_refused() {
    on(Scenario::h100().attribute(attribute::COMPUTE_MODE, attribute::PROHIBITED), |ids| {
        assert_eq!(Contexts::open(&ids).err().unwrap().name(), "CUDA_ERROR_DEVICE_UNAVAILABLE");
    });
}

#[test]
fn an_exclusive_device_is_refused_while_another_process_holds_it() {
    on(Scenario::h100().exclusive_process(), |ids| {
        let opened = Contexts::open(&ids);
        if std::env::var(IN_CHILD).unwrap() == "rival" {
            return assert_eq!(opened.err().unwrap().code(), Some(46));
        }
        let mut rival = Command::new(std::env::current_exe().unwrap());
        rival.args(std::env::args().skip(1)).env(IN_CHILD, "rival");
        let is_refused = |rival: &mut Command| rival.output().unwrap().status.success();
        assert!(is_refused(&mut rival));
        drop(opened.unwrap());
        assert!(!is_refused(&mut rival));
    });
}
