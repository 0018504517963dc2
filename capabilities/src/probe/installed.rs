//! Finds installed programs, and the parts of a CUDA toolkit that no search path covers.

use std::env;
use std::path::{Path, PathBuf};

use crate::system;

/// The folders of a toolkit that hold headers on any processor. conda has the second on Windows.
const HEADER_FOLDERS: [&str; 4] =
    ["include", "include/targets/x64", "nvvm/include", "extras/CUPTI/include"];

/// The folders that hold this processor's headers: conda's and the toolkit's, and then Debian's.
const TARGET_HEADER_FOLDERS: &[&str] = if cfg!(target_arch = "aarch64") {
    &["targets/sbsa-linux/include", "targets/aarch64-linux/include", "include/aarch64-linux-gnu"]
} else {
    &["targets/x86_64-linux/include", "include/x86_64-linux-gnu"]
};

/// Where NVVM is in a toolkit. The last is its place in CUDA 13's Python wheels.
const NVVM_FOLDERS: &[&str] = if cfg!(windows) {
    &["nvvm/bin/x64", "nvvm/bin", "bin/x86_64"]
} else {
    &["nvvm/lib64", "lib"]
};

fn folders_in(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let mut candidates = folders_in("PATH").into_iter().map(|folder| folder.join(name));
    candidates.find(|path| system::is_program(path))
}

/// The root of each toolkit that may be in use, the likeliest first.
fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"].into_iter().flat_map(folders_in);
    let of_nvcc = find_program("nvcc").and_then(|nvcc| {
        let nvcc = nvcc.canonicalize().unwrap_or(nvcc);
        Some(nvcc.parent()?.parent()?.to_owned())
    });
    let of_conda = folders_in("CONDA_PREFIX")
        .into_iter()
        .map(|prefix| if cfg!(windows) { prefix.join("Library") } else { prefix });
    let roots = named.chain(of_nvcc).chain(of_conda).chain(["/usr/local/cuda".into()]);
    // A variable that is set but empty names no toolkit.
    roots.filter(|root| root != Path::new("")).collect()
}

pub fn has_header(name: &str) -> bool {
    let mut folders = folders_in("CPATH");
    for root in toolkits().into_iter().chain(["/usr".into()]) {
        for folder in HEADER_FOLDERS.iter().chain(TARGET_HEADER_FOLDERS) {
            // Since CUDA 13, Thrust, CUB and libcu++ are in `cccl`, which nvcc searches too.
            folders.extend([root.join(folder), root.join(folder).join("cccl")]);
        }
    }
    folders.iter().any(|folder| folder.join(name).is_file())
}

/// The folders in which toolkits keep NVVM, off the loader's path.
pub fn nvvm_folders() -> Vec<PathBuf> {
    in_each_toolkit(NVVM_FOLDERS)
}

/// The folders in which toolkits keep CUPTI, which may be off the loader's path.
pub fn cupti_folders() -> Vec<PathBuf> {
    in_each_toolkit(&["extras/CUPTI/lib64", "lib64", "lib"])
}

/// A toolkit's program: the one on the `PATH`, or else the one in a toolkit's own folders.
pub fn find_toolkit_program(name: &str) -> Option<PathBuf> {
    let in_toolkits = in_each_toolkit(&["bin", name]).into_iter().map(|folder| folder.join(name));
    find_program(name).or_else(|| in_toolkits.into_iter().find(|path| system::is_program(path)))
}

fn in_each_toolkit(folders: &[&str]) -> Vec<PathBuf> {
    let in_toolkit = |root: PathBuf| folders.iter().map(move |folder| root.join(folder));
    let folders = toolkits().into_iter().flat_map(in_toolkit).filter(|folder| folder.is_dir());
    // Windows loads a library only by a path whose separators are all backslashes.
    folders.map(|folder| folder.components().collect()).collect()
}
