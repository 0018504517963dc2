//! What the probe's children leave behind in a caller that lives on. This binary has a `main` of its
//! own, since the children are copies of it.

#[cfg(target_os = "linux")]
fn main() {
    linux::main();
}

#[cfg(not(target_os = "linux"))]
fn main() {}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;
    use std::process::Command;
    use std::time::{Duration, Instant};

    use gpugate_capabilities::driver::Contexts;
    use gpugate_capabilities::probe::Probe;
    use gpugate_capabilities::{Fact, Stack};
    use gpugate_engine::prober;
    use gpugate_testkit::{Fake, Fault, Scenario};
    use libtest_mimic::{Arguments, Trial};

    const CALLER: &str = "CHILDREN_TEST_CALLER";
    const PATIENCE: Duration = Duration::from_secs(30);

    pub fn main() {
        gpugate_engine::serve_if_asked();
        let hang = |call| Scenario::h100().fault(call, Fault::Hang);
        let cases: [(_, _, fn()); _] = [
            ("a_lingering_child_is_reaped", Scenario::h100(), lingering),
            ("hung_children_are_killed_and_reaped", hang("cuInit"), hung),
            (
                "egl_is_not_awaited_without_cuda",
                hang("eglQueryDevicesEXT").failing("cuInit", 803),
                broken,
            ),
            (
                "a_caller_that_holds_an_exclusive_gpu_can_probe",
                Scenario::h100().exclusive_process(),
                holding,
            ),
            ("the_drivers_wait_until_a_fact_needs_them", Scenario::h100(), lazy),
        ];
        if let Ok(name) = std::env::var(CALLER) {
            cases.iter().find(|case| case.0 == name).unwrap().2();
            return expect_no_children();
        }
        let trials = cases.map(|(name, scenario, _)| {
            Trial::test(name, move || {
                let fake = Fake::new(&scenario);
                let mut command = Command::new(std::env::current_exe()?);
                let output = fake.apply(command.env(CALLER, name)).output()?;
                let failure = || String::from_utf8_lossy(&output.stderr).into();
                output.status.success().then_some(()).ok_or_else(failure)
            })
        });
        libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
    }

    /// Zombies included.
    fn children() -> Vec<String> {
        let parent = format!("PPid:\t{}\n", std::process::id());
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let is_ours = |path: &std::path::PathBuf| {
            fs::read_to_string(path.join("status")).is_ok_and(|status| status.contains(&parent))
        };
        processes.filter(is_ours).map(|path| path.display().to_string()).collect()
    }

    fn expect_no_children() {
        let start = Instant::now();
        while !children().is_empty() {
            assert!(start.elapsed() < PATIENCE, "left behind: {:?}", children());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn lingering() {
        assert_eq!(prober(PATIENCE).run_for_workers().machine.stack, Stack::Usable);
        for child in children() {
            let streams = (1..=2).flat_map(|fd| fs::read_link(format!("{child}/fd/{fd}")));
            streams.for_each(|stream| assert_eq!(stream.to_str(), Some("/dev/null")));
        }
    }

    fn hung() {
        let stack = prober(Duration::from_millis(300)).run().machine.stack;
        assert!(stack.to_string().contains("timed out"), "{stack}");
    }

    fn broken() {
        assert!(matches!(prober(Duration::MAX).run().machine.stack, Stack::Broken { .. }));
    }

    /// A forked child would get error 3 here, and one that made a context 46.
    fn holding() {
        let ids = prober(PATIENCE).run().ids;
        let _held = Contexts::open(&ids).unwrap();
        assert_eq!(prober(PATIENCE).run().ids, ids);
    }

    fn lazy() {
        let facts =
            |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.parse::<Fact>().unwrap()));
        let mut probe = Probe::host_only();
        prober(PATIENCE).read_facts(&mut probe, &facts(&["env('PATH')", "custom.mine"]));
        assert_eq!(probe.machine.stack, Stack::Unprobed);
        prober(PATIENCE).read_facts(&mut probe, &facts(&["gpu.sm"]));
        assert_eq!(probe.ids.len(), 1);
        assert_eq!(probe.machine.facts.get(&facts(&["env('PATH')"])[0]), Some(&true.into()));
    }
}
