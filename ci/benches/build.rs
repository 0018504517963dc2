//! Writes the test functions. `ci/bench` says how many, as `BENCH_COUNTS=small=1000,slow=64,...`.

use std::fmt::Write;
use std::{env, fs, path::Path};

/// A file's name, the count that it uses, its tests' attribute and their body.
const GROUPS: [(&str, &str, &str, &str); 10] = [
    ("plain_small", "small", "test", "small"),
    ("panicking", "small", "test", "small"),
    ("greedy", "greedy", "test", "greedy"),
    ("plain_slow", "slow", "test", "slow"),
    ("gated_small", "small", "gpugate::gpu_test", "small"),
    ("gated_slow", "slow", "gpugate::gpu_test", "slow"),
    ("shard", "shard", "gpugate::gpu_test", "small"),
    ("long", "long", "gpugate::gpu_test", "sampled"),
    ("empty_few", "empty_few", "gpugate::gpu_test(gpus = 0)", "empty"),
    ("empty_many", "empty_many", "gpugate::gpu_test(gpus = 0)", "empty"),
];

fn main() {
    println!("cargo::rerun-if-env-changed=BENCH_COUNTS");
    let counts = env::var("BENCH_COUNTS").expect("build this through ci/bench");
    let out = env::var("OUT_DIR").unwrap();
    for (file, key, attribute, body) in GROUPS {
        let count = counts.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let mut source = String::new();
        for i in 0..count.expect(key).parse::<usize>().expect(key) {
            if file == "panicking" && i % 20 == 0 {
                source += "#[should_panic(expected = \"on purpose\")] ";
            }
            writeln!(source, "#[{attribute}] fn t{i:05}() {{ gpugate_benches::{body}({i}) }}")
                .unwrap();
        }
        fs::write(Path::new(&out).join(file).with_extension("rs"), source).unwrap();
    }
}
