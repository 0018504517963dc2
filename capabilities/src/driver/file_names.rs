//! The names that NVIDIA gives to the files of the toolkit's libraries.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ops::RangeInclusive;

/// The highest major version tried in a file's name. It is above any that exists.
const NEWEST: u32 = 15;

/// The names to try for a library: the unversioned one, as a linker would take it, and then the
/// others from the newest down.
pub fn of(base: &str) -> Vec<String> {
    let versioned = if cfg!(windows) { on_windows(base) } else { on_linux(base) };
    [format!("{DLL_PREFIX}{base}{DLL_SUFFIX}")].into_iter().chain(versioned).collect()
}

/// The minor versions that go with a major one in a name. They have all been 0 since CUDA 12.
fn minors(major: u32) -> RangeInclusive<u32> {
    match major {
        // NVVM 3.3 came with CUDA 11.1 and earlier.
        3 => 0..=3,
        9..=11 => 0..=2,
        _ => 0..=0,
    }
}

fn on_linux(base: &str) -> Vec<String> {
    let mut names = Vec::new();
    for major in (0..=NEWEST).rev() {
        names.push(format!("lib{base}.so.{major}"));
        names.extend(minors(major).rev().map(|minor| format!("lib{base}.so.{major}.{minor}")));
    }
    names
}

fn on_windows(base: &str) -> Vec<String> {
    let mut names = Vec::new();
    for major in (0..=NEWEST).rev() {
        names.push(format!("{base}64_{major}.dll"));
        for minor in minors(major).rev() {
            names.push(format!("{base}64_{major}{minor}_0.dll"));
            names.push(format!("{base}64_{major}{minor}.dll"));
        }
        names.push(format!("{base}_{major}0_0.dll"));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::{on_linux, on_windows};

    /// Each line holds a base name and then its released files, the newest first.
    fn assert_tried_in_order(names_of: fn(&str) -> Vec<String>, released: &str) {
        for line in released.lines() {
            let mut words = line.split_whitespace();
            let mut tried = names_of(words.next().unwrap()).into_iter();
            for file in words {
                assert!(tried.any(|name| name == file), "{file} is not tried, or too early");
            }
        }
    }

    #[test]
    fn every_released_linux_name_is_tried() {
        assert_tried_in_order(
            on_linux,
            "cudart libcudart.so.13 libcudart.so.12 libcudart.so.11.0 libcudart.so.10.1
             nvrtc libnvrtc.so.12 libnvrtc.so.11.2 libnvrtc.so.11.1 libnvrtc.so.11.0
             nvJitLink libnvJitLink.so.13 libnvJitLink.so.12
             nvvm libnvvm.so.4 libnvvm.so.3
             cufile libcufile.so.0
             cufft libcufft.so.12 libcufft.so.11 libcufft.so.10",
        );
    }

    #[test]
    fn every_released_windows_name_is_tried() {
        assert_tried_in_order(
            on_windows,
            "cudart cudart64_13.dll cudart64_12.dll cudart64_110.dll cudart64_101.dll
             nvrtc nvrtc64_120_0.dll nvrtc64_112_0.dll nvrtc64_111_0.dll nvrtc64_110_0.dll
             nvJitLink nvJitLink_130_0.dll nvJitLink_120_0.dll
             nvfatbin nvfatbin_130_0.dll nvfatbin_120_0.dll
             nvvm nvvm64_40_0.dll nvvm64_33_0.dll
             cublasLt cublasLt64_13.dll cublasLt64_12.dll cublasLt64_11.dll
             curand curand64_10.dll",
        );
    }
}
