//! Passes on what stable Rust shows only to build scripts: whether the build uses a sanitizer, and
//! whether it is a debug or a release build.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sanitized)");
    if std::env::var_os("CARGO_CFG_SANITIZE").is_some() {
        println!("cargo::rustc-cfg=sanitized");
    }
    if let Ok(profile) = std::env::var("PROFILE") {
        println!("cargo::rustc-env=GPUGATE_CARGO_PROFILE={profile}");
    }
}
