//! Lays the fake driver out for one scenario, and points commands at it.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use gpugate_scenario::{Event, Library, LiveContext, SCENARIO_VARIABLE, Scenario, State};
use tempfile::TempDir;

/// Each library's file, and the name of the link to it that a developer's machine has.
const FILES: [(Library, &str, &str); 3] = [
    (Library::Cuda, "libcuda.so.1", "libcuda.so"),
    (Library::Nvml, "libnvidia-ml.so.1", "libnvidia-ml.so"),
    (Library::Egl, "libEGL.so.1", "libEGL.so"),
];

/// Where a real host shows a GPU, WSL or Tegra.
const REAL_SIGNS: [&str; 3] = ["/dev/nvidiactl", "/dev/dxg", "/etc/nv_tegra_release"];

/// A fake machine. It lasts until it is dropped.
pub struct Fake {
    folder: TempDir,
    preload: bool,
}

impl Fake {
    /// Sets the machine up, and builds the fake driver first if its sources have changed.
    pub fn new(scenario: &Scenario) -> Self {
        let fake = Self {
            folder: TempDir::with_prefix("fake-driver-").expect("a temporary folder"),
            preload: !scenario.host_files.is_empty()
                || REAL_SIGNS.iter().any(|sign| Path::new(sign).exists()),
        };
        fake.lay_out(scenario).expect("the fake driver can be laid out");
        fake
    }

    /// Makes `command` run on this machine, with no mask unless the command already sets one.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let rest = env::split_paths(&inherited).filter(|path| !path.as_os_str().is_empty());
        let search = env::join_paths([self.libraries()].into_iter().chain(rest));
        command.env("LD_LIBRARY_PATH", search.expect("the folders hold no colon"));
        for variable in ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"] {
            if command.get_envs().all(|(name, _)| name != variable) {
                command.env_remove(variable);
            }
        }
        if self.preload {
            command.env("LD_PRELOAD", self.preloaded());
        }
        command.env(SCENARIO_VARIABLE, self.scenario_file())
    }

    /// What every process on this machine has asked of the driver, oldest first.
    pub fn events(&self) -> Vec<Event> {
        self.state().events().expect("the fake's log is readable")
    }

    /// The contexts that live processes hold now.
    pub fn live_contexts(&self) -> Vec<LiveContext> {
        self.state().live_contexts().expect("the fake's state is readable")
    }

    /// Has this process hold so much of a device's memory, until the result is dropped.
    pub fn hold_memory(&self, device: usize, mebibytes: u64) -> File {
        let context = self.state().hold_context(device).expect("the fake's state is writable");
        context.set_len(mebibytes).expect("the fake's state is writable");
        context
    }

    /// The folder that holds the libraries.
    pub fn libraries(&self) -> PathBuf {
        self.folder.path().join("lib")
    }

    fn scenario_file(&self) -> PathBuf {
        self.folder.path().join("scenario.json")
    }

    fn preloaded(&self) -> PathBuf {
        self.folder.path().join("preload.so")
    }

    fn state(&self) -> State {
        State::beside(&self.scenario_file())
    }

    fn lay_out(&self, scenario: &Scenario) -> io::Result<()> {
        fs::write(self.scenario_file(), serde_json::to_vec(scenario)?)?;
        self.state().create()?;
        for (path, text) in &scenario.host_files {
            let path = self.folder.path().join("host").join(&path[1..]);
            fs::create_dir_all(path.parent().expect("it is below the folder"))?;
            fs::write(path, text)?;
        }

        // The loader takes links to one file for one library, so each library is a copy.
        let mut image = fs::read(&*BUILT)?;
        for symbol in &scenario.missing_symbols {
            blank(&mut image, symbol);
        }
        if self.preload {
            fs::write(self.preloaded(), &image)?;
        }
        let folder = self.libraries();
        fs::create_dir(&folder)?;
        for (library, file, link) in FILES {
            if scenario.real_libraries.contains(&library) {
                continue;
            }
            // An empty file ends the loader's search, and so hides a library that the host has.
            let missing = scenario.missing_libraries.contains(&library);
            fs::write(folder.join(file), if missing { &[] } else { &image[..] })?;
            if scenario.stubs.contains(link) {
                fs::write(folder.join(link), &image)?;
            } else {
                fs::hard_link(folder.join(file), folder.join(link))?;
            }
        }
        scenario.software.keys().try_for_each(|file| fs::write(folder.join(file), &image))
    }
}

/// Spoils a name in the library's symbol table.
fn blank(image: &mut [u8], symbol: &str) {
    let name = format!("{symbol}\0");
    let places: Vec<usize> = memchr::memmem::find_iter(image, &name).collect();
    for place in places {
        image[place] = b'?';
    }
}

/// The built library, kept under a hash of its sources so that a fresh one needs no cargo.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| build().expect("the fake driver builds"));

fn build() -> io::Result<PathBuf> {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("fake");
    let mut hasher = DefaultHasher::new();
    hash_tree(&sources, &mut hasher)?;
    let library = env::current_exe()?.with_file_name(format!("fake-{:016x}.so", hasher.finish()));
    let lock = File::create(library.with_extension("lock"))?;
    lock.lock()?;
    if library.exists() {
        return Ok(library);
    }

    let output = Command::new(env!("CARGO"))
        .args(["rustc", "--message-format=json-render-diagnostics", "--", "-Cstrip=symbols"])
        .current_dir(sources)
        .output()?;
    let artifact = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .flatten()
        .find(|message| message["target"]["name"] == "gpugate_fake")
        .and_then(|message| message["filenames"][0].as_str().map(PathBuf::from))
        .ok_or_else(|| io::Error::other(String::from_utf8_lossy(&output.stderr)))?;
    let partial = library.with_extension("partial");
    fs::copy(artifact, &partial)?;
    fs::rename(partial, &library)?;
    Ok(library)
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_tree(entry, hasher))
}
