//! What the operating system says, and the signs of a GPU that need no driver library.

use std::env;
use std::fs;
use std::path::Path;

use crate::system;
use crate::{Fact, Facts, Reading, Value};

const TEGRA_NODES: [&str; 2] = ["/dev/nvgpu", "/dev/nvhost-gpu"];
const CONTAINER_FILES: [&str; 3] = ["/.dockerenv", "/run/.containerenv", "/.singularity.d"];
const CONTAINER_VARIABLES: [&str; 3] = ["container", "KUBERNETES_SERVICE_HOST", "ENROOT_PID"];

/// A container may be given any of a host's GPUs, under the host's number for it.
const DEVICE_NODES: u32 = 64;

fn exists(path: &str) -> bool {
    cfg!(target_os = "linux") && Path::new(path).exists()
}

fn mentions(path: &str, word: &str) -> bool {
    fs::read_to_string(path).is_ok_and(|text| text.to_lowercase().contains(word))
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some()
}

pub fn facts() -> Facts {
    let wsl = mentions("/proc/sys/kernel/osrelease", "microsoft") || exists("/dev/dxg");
    let tegra = exists("/etc/nv_tegra_release")
        || TEGRA_NODES.into_iter().any(exists)
        || mentions("/proc/device-tree/compatible", "nvidia,tegra");
    let container =
        CONTAINER_FILES.into_iter().any(exists) || CONTAINER_VARIABLES.into_iter().any(is_set);
    let readings: [(_, Reading); _] = [
        ("os", Value::Text(env::consts::OS.to_owned()).into()),
        ("arch", Value::Text(env::consts::ARCH.to_owned()).into()),
        ("wsl", wsl.into()),
        ("tegra", tegra.into()),
        ("container", container.into()),
        ("root", system::is_root()),
        ("sanitizer", under_sanitizer().into()),
    ];
    let mut facts = Facts::default();
    for (name, reading) in readings {
        facts.set(Fact::known(name), reading);
    }
    facts
}

/// Whether this process runs under compute-sanitizer, Valgrind or a compiler's sanitizer.
pub fn under_sanitizer() -> bool {
    const INJECTED: [&str; 5] = ["sanitizer", "vgpreload", "libasan", "libtsan", "clang_rt"];
    let injects = |variable| {
        env::var(variable).is_ok_and(|paths| {
            let mut files = paths.split([':', ' ']).filter_map(|path| path.rsplit('/').next());
            files.any(|file| INJECTED.iter().any(|name| file.contains(name)))
        })
    };
    cfg!(sanitized)
        || is_set("NV_SANITIZER_INJECTION_PORT_BASE")
        || is_set("NV_SANITIZER_INJECTION_TRANSPORT_TYPE")
        || ["LD_PRELOAD", "CUDA_INJECTION64_PATH"].into_iter().any(injects)
}

/// A GPU's device node. `/dev/nvidiactl` is not one: a container with no GPU may have it.
pub fn device_node() -> Option<String> {
    let discrete = (0..DEVICE_NODES).map(|number| format!("/dev/nvidia{number}"));
    discrete.chain(TEGRA_NODES.map(String::from)).find(|node| exists(node))
}

/// Whether Windows has put NVIDIA's driver into this WSL distribution.
pub fn has_wsl_driver() -> bool {
    exists("/usr/lib/wsl/lib/libcuda.so.1")
}
