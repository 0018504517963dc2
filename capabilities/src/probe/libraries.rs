//! Reads the `lib.` facts. This runs in a child.

use std::path::Path;

use super::installed;
use crate::catalogue::{ToolkitLibrary, VersionCall};
use crate::driver::toolkit;
use crate::{Reading, Value, Version};

pub fn read(library: ToolkitLibrary) -> Reading {
    let folders = match library.version {
        VersionCall::Nvvm => installed::nvvm_folders(),
        _ => Vec::new(),
    };
    let Some(loaded) = toolkit::open(library.base_name, &folders) else { return false.into() };
    // CUDA 11's runtime tells its version only if the driver works, and old cuFiles never do.
    let from_files = || {
        let file = loaded.path_of(match library.base_name {
            "cudart" => "cudaRuntimeGetVersion",
            "cufile" => "cuFileDriverOpen",
            _ => return None,
        })?;
        version_in_name(file.as_ref()).or_else(|| cudart_11_by_header(file.as_ref()))
    };
    let version = toolkit::version(loaded, library.version).or_else(from_files);
    version.map_or(true.into(), |version| Value::Version(version).into())
}

/// The version of a file named as `libcudart.so.11.8.89` is. A name with fewer numbers gives only
/// the interface's version: `libcudart.so.11.0` serves all of CUDA 11.
fn version_in_name(file: &Path) -> Option<Version> {
    let (_, numbers) = file.file_name()?.to_str()?.split_once(".so.")?;
    let full: Version = numbers.parse().ok()?;
    (full.parts().len() >= 3).then(|| Version::new(full.part(0), full.part(1)))
}

/// Wheels and Windows have no full version in the file's name, but install the runtime's header
/// next to its folder.
fn cudart_11_by_header(file: &Path) -> Option<Version> {
    if !["libcudart.so.11.0", "cudart64_110.dll"].iter().any(|name| file.ends_with(name)) {
        return None;
    }
    let header = std::fs::read(file.parent()?.parent()?.join("include/cuda_runtime_api.h")).ok()?;
    let header = String::from_utf8_lossy(&header);
    let number = header.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
    Some(Version::packed(number.trim().parse().ok()?)).filter(|version| version.part(0) == 11)
}
