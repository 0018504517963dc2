//! The facts that follow from a device's CUDA attributes.

use crate::{Fact, Facts, Reading, Value, Version};

/// The `CUmemAllocationHandleType`s through which a pool is shared.
const POSIX_FILE_DESCRIPTOR: i64 = 0x1;
const WIN32: i64 = 0x2;

/// Sets `gpu.sm`, `gpu.arch` and `gpu.mempool_ipc`. Each shares the fate of an attribute that has
/// no value.
pub fn add(facts: &mut Facts) {
    let number = |name| match facts.get(&Fact::known(name)) {
        Some(Reading::Value(Value::Int(number))) => Ok(*number),
        other => Err(other.cloned()),
    };
    let sm = number("gpu.compute_capability_major")
        .and_then(|major| Ok((major as u32, number("gpu.compute_capability_minor")? as u32)));
    let handle_type = if cfg!(windows) { WIN32 } else { POSIX_FILE_DESCRIPTOR };
    let ipc = number("gpu.mempool_supported_handle_types").map(|types| types & handle_type != 0);
    let derived = [
        ("gpu.sm", sm.clone().map(|(major, minor)| Value::Version(Version::new(major, minor)))),
        ("gpu.arch", sm.map(|sm| Value::Text(architecture(sm)))),
        ("gpu.mempool_ipc", ipc.map(Value::Bool)),
    ];
    for (name, value) in derived {
        if let Some(reading) = value.map_or_else(|fate| fate, |value| Some(value.into())) {
            facts.set(Fact::known(name), reading);
        }
    }
}

/// One that is newer than this table is named by its compute capability, as in `sm_130`.
fn architecture((major, minor): (u32, u32)) -> String {
    let name = match (major, minor) {
        (3, _) => "kepler",
        (5, _) => "maxwell",
        (6, _) => "pascal",
        (7, 0 | 2) => "volta",
        (7, 5) => "turing",
        (8, 0 | 6..=8) => "ampere",
        (8, 9) => "ada",
        (9, 0) => "hopper",
        (10, 0 | 1 | 3) | (11, 0) | (12, 0 | 1) => "blackwell",
        (10, 7) => "rubin",
        _ => return format!("sm_{major}{minor}"),
    };
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use super::architecture;
    use crate::Condition;

    #[test]
    fn every_target_of_cuda_13_5_has_a_name_that_conditions_know() {
        let targets = [
            30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 107,
            110, 120, 121,
        ];
        for target in targets {
            let name = architecture((target / 10, target % 10));
            assert!(!name.starts_with("sm_"), "{name}");
            assert_eq!(format!("gpu.arch == {name}").parse::<Condition>().err(), None);
        }
        assert_eq!(architecture((10, 7)), "rubin");
    }
}
