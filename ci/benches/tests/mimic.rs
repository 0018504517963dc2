//! `BENCH_TESTS` empty tests on bare libtest-mimic.

use libtest_mimic::{Arguments, Trial};

fn main() {
    let arguments = Arguments::from_args();
    let names = match &arguments.filter {
        // Building every trial in every process is quadratic, and would flatter gpugate.
        Some(name) if arguments.exact => vec![name.clone()],
        _ => {
            let count: usize = std::env::var("BENCH_TESTS").unwrap().parse().unwrap();
            (0..count).map(|i| format!("empty::t{i:05}")).collect()
        }
    };
    let trials = names.into_iter().map(|name| Trial::test(name, || Ok(()))).collect();
    libtest_mimic::run(&arguments, trials).exit()
}
