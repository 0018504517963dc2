#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

use rustix::fs::Access;

use crate::Reading;

pub fn is_root() -> Reading {
    rustix::process::geteuid().is_root().into()
}

pub fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

/// The library file that is mapped at `address`, with links followed, since the target's name holds
/// the driver's version.
pub fn file_at(address: *const c_void) -> Option<String> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills `info` in, with a name that lives as long as the library.
    let name = unsafe {
        (libc::dladdr(address, info.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(info.assume_init().dli_fname))?
    };
    Some(Path::new(&*name.to_string_lossy()).canonicalize().ok()?.display().to_string())
}

/// `statfs` gives one number for ext2, ext3 and ext4, so the name comes from the mount table.
#[cfg(target_os = "linux")]
pub fn filesystem_type(path: &Path) -> io::Result<String> {
    let table = std::fs::read("/proc/self/mounts")?;
    mounted_type(&String::from_utf8_lossy(&table), path)
        .ok_or_else(|| io::Error::other("the mount table does not cover the path"))
}

/// The longest mount point above `path` wins, and the latest among equals.
#[cfg(target_os = "linux")]
fn mounted_type(table: &str, path: &Path) -> Option<String> {
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let point =
            fields.next()?.replace("\\040", " ").replace("\\011", "\t").replace("\\134", "\\");
        Some((point, fields.next()?))
    });
    let above = mounts.filter(|(point, _)| path.starts_with(point));
    above.max_by_key(|(point, _)| point.len()).map(|(_, kind)| kind.to_owned())
}

#[cfg(not(target_os = "linux"))]
pub fn filesystem_type(path: &Path) -> io::Result<String> {
    let name = rustix::fs::statfs(path)?.f_fstypename;
    Ok(name.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char).collect())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_and_latest_mount_holds_a_path() {
        let table = "/dev/a / ext4 rw 0 0\nhost:/x /mnt/my\\040data nfs4 rw 0 0\n\
                     /dev/b /scratch xfs rw 0 0\ntmpfs /scratch tmpfs rw 0 0\n";
        let kind = |path| mounted_type(table, Path::new(path)).unwrap();
        assert_eq!(kind("/mnt/my data/file"), "nfs4");
        assert_eq!(kind("/scratch"), "tmpfs");
        assert_eq!(kind("/scratch2"), "ext4");
    }
}
