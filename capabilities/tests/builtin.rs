//! The built-in machines, and the gates that real GPU suites put on them.

use gpugate_capabilities::{Condition, Machine, Names, Scope, Truth};

fn decide(machine: &Machine, device: Option<usize>, condition: &str) -> Truth {
    let condition: Condition = condition.parse().unwrap();
    condition.decide(Scope { machine, device, names: &Names::default() })
}

fn machines_where(condition: &str, truth: Truth) -> Vec<&'static str> {
    let fits = |name: &&str| {
        let machine = Machine::builtin(name).unwrap();
        machine.viewpoints().map(|device| decide(&machine, device, condition)).max() == Some(truth)
    };
    Machine::builtin_names().filter(fits).collect()
}

#[test]
fn each_machine_is_what_its_name_says() {
    let cases: [(&str, &[&str]); _] = [
        ("!cuda", &["no-gpu"]),
        ("gpu.count == 2", &["two-gpus"]),
        ("gpu.mig_instance", &["a100-mig"]),
        ("gpu.virtualization == vgpu", &["vgpu"]),
        ("gpu.driver_model == wddm", &["windows-wddm", "wsl2"]),
        ("os == windows && gpu.driver_model == mcdm", &["windows-mcdm"]),
        ("tegra && gpu.name ~ 'Orin*'", &["orin"]),
        ("arch == aarch64 && gpu.concurrent_managed_access", &["gh200", "gb10"]),
        ("gpu.sm == 9.0 && gpu.memory_pools_supported", &["h100", "two-gpus"]),
    ];
    for (condition, names) in cases {
        assert_eq!(machines_where(condition, Truth::True), names, "{condition}");
    }
}

#[test]
fn each_machine_has_its_published_figures() {
    let cases: [(&str, &[&str]); _] = [
        ("gpu.sm == 7.5 && gpu.memory == 15110MiB", &["t4", "two-gpus"]),
        ("gpu.sm == 8.9 && gpu.memory == 22518MiB", &["l4"]),
        ("gpu.memory == 19968MiB && gpu.multiprocessor_count == 14", &["a100-mig"]),
        ("gpu.sm == 8.0 && gpu.memory == 81920MiB", &["vgpu"]),
        ("gpu.sm == 8.7 && gpu.memory == 15657MiB", &["orin"]),
        ("gpu.memory == 97280MiB && gpu.multiprocessor_count == 132", &["gh200"]),
        ("gpu.memory == 122570MiB && gpu.multiprocessor_count == 48", &["gb10"]),
    ];
    for (condition, names) in cases {
        assert_eq!(machines_where(condition, Truth::True), names, "{condition}");
    }
}

#[test]
fn a_fact_with_no_source_is_undecided() {
    assert_eq!(machines_where("gpu.concurrent_managed_access", Truth::Undecided), ["vgpu"]);
    assert_eq!(machines_where("gpu.sm >= 7.0", Truth::Undecided), ["windows-tcc", "windows-mcdm"]);
}

#[test]
fn a_missing_egl_device_comes_with_its_reason() {
    let machine = Machine::builtin("wsl2").unwrap();
    let scope = Scope { machine: &machine, device: Some(0), names: &Names::default() };
    let evidence = "gpu.egl".parse::<Condition>().unwrap().explain(scope).to_string();
    assert!(evidence.contains("gpu.egl is false"), "{evidence}");
    assert!(evidence.contains("only a software renderer"), "{evidence}");
}
