//! `gpugate init`: sets a crate up. It never changes or removes what is there.

mod dependency;
mod document;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use dependency::Dependency;
use document::TomlFile;
use gpugate_capabilities::did_you_mean;
use gpugate_engine::TextFile;
use toml_edit::{InlineTable, Item, Table, value};

use crate::exit::Exit;
use crate::inventory::cargo::{Metadata, Package};
use crate::output::{self, GOOD, plain};
use crate::project::Project;
use crate::user_file::StagedFile;

/// Makes nextest run an exclusive test alone. Otherwise the time that the test waits for its device
/// would count against nextest's limit.
pub const EXCLUSIVE_OVERRIDE: &str = r#"
# gpugate tags the tests that need a GPU to themselves.
[[profile.default.overrides]]
filter = 'test(/^\[exclusive\] /)'
threads-required = "num-test-threads"
"#;

const EXAMPLES: &str = "\
Examples:
  gpugate init --drop-in              For a crate that has tests already
  gpugate init                        Adds a first #[gpu_test], in a target of its own
  gpugate init --package kernels      One member of a workspace";

const AFTER_DROP_IN: &str = "\
Name its GPU tests in a skiplist, so that they share warm workers and skip where there is no GPU.
rustc's interface to the `test` crate is not stable. If a compiler changes it, the tests fail to
compile: remove the `test` line then, and `gpugate run` still gates them, in a process each.";

/// Set a crate up: the dependency, a skiplist and nextest's settings
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InitArgs {
    /// Put every #[test] that the crate has on gpugate's runner, and add no test
    #[arg(long)]
    drop_in: bool,
    /// The member of the workspace to set up [default: the one in the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
}

/// A file's new text, and a description of each thing that is added.
struct FileUpdate {
    path: PathBuf,
    text: String,
    additions: Vec<String>,
}

pub fn run(args: InitArgs, project: &Project) -> Result<Exit> {
    project.require_package()?;
    let metadata = Metadata::of(project)?;
    let package = choose(&metadata, args.package.as_deref(), project)?;
    // Nothing is written until every file has been understood.
    let (mut updates, skiplist) = match args.drop_in {
        true => (add_drop_in(package, project)?, include_str!("drop_in_skiplist.toml")),
        false => (add_first_test(package, project)?, include_str!("skiplist.toml")),
    };
    updates.extend(nextest_settings(project)?);
    if project.workspace.skiplist_files()?.is_empty() {
        let path = project.workspace.skiplists().join("gpu.toml");
        updates.push(FileUpdate::new(path, skiplist, "a skiplist to fill in"));
    }

    let staged = updates.iter().map(|update| StagedFile::new(&update.path, &update.text));
    staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(StagedFile::commit)?;
    let mut out = output::stdout();
    for FileUpdate { path, additions, .. } in &updates {
        let name = TextFile::name_of(path, &project.workspace.root);
        writeln!(out, "{GOOD}Added{GOOD:#} to {}: {}", plain(&name), plain(&additions.join("; ")))?;
    }
    let state = if updates.is_empty() { "was set up already" } else { "is set up" };
    writeln!(out, "{} {state}. Run its tests with `gpugate run`.", package.name)?;
    if args.drop_in && !updates.is_empty() {
        writeln!(out, "\n{AFTER_DROP_IN}")?;
    }
    out.flush()?;
    Ok(Exit::Fine)
}

impl FileUpdate {
    fn new(path: PathBuf, text: &str, addition: &str) -> Self {
        Self { path, text: text.to_owned(), additions: vec![addition.to_owned()] }
    }

    fn of(document: TomlFile, additions: Vec<String>) -> Option<Self> {
        (!additions.is_empty()).then(|| Self {
            text: document.text(),
            path: document.path,
            additions,
        })
    }
}

fn choose<'a>(
    metadata: &'a Metadata,
    name: Option<&str>,
    project: &Project,
) -> Result<&'a Package> {
    let packages = &metadata.packages;
    let names = Vec::from_iter(packages.iter().map(|package| package.name.as_str()));
    if let Some(name) = name {
        let found = packages.iter().find(|package| package.name == name);
        return found
            .ok_or_else(|| anyhow!("unknown package `{name}`: {}", did_you_mean(name, &names)));
    }
    let here = project.package_folder().and_then(|folder| folder.canonicalize().ok());
    match (packages.iter().find(|it| it.folder().canonicalize().ok() == here), &packages[..]) {
        (Some(package), _) | (None, [package]) => Ok(package),
        _ => bail!("say which member to set up with --package: {}", names.join(", ")),
    }
}

/// The package's manifest with `dependency` in it, and a description of what that added.
fn manifest_with(
    dependency: Dependency,
    package: &Package,
    project: &Project,
) -> Result<(TomlFile, Vec<String>)> {
    let root = &project.workspace.root;
    let mut manifest = TomlFile::read(&package.manifest_path, root)?;
    let added =
        dependency.add_to(&mut manifest, &TomlFile::read(&root.join("Cargo.toml"), root)?)?;
    Ok((manifest, Vec::from_iter(added)))
}

fn add_drop_in(package: &Package, project: &Project) -> Result<Vec<FileUpdate>> {
    let (manifest, additions) = manifest_with(dependency::DROP_IN, package, project)?;
    let library = manifest.get(&["lib", "name"]).and_then(Item::as_str);
    ensure!(
        library.unwrap_or(&package.name) != "test",
        "{}: the library is named `test`, and the drop-in needs that name: set `name` under [lib]",
        package.manifest_path.display()
    );
    Ok(Vec::from_iter(FileUpdate::of(manifest, additions)))
}

fn add_first_test(package: &Package, project: &Project) -> Result<Vec<FileUpdate>> {
    let (mut manifest, mut additions) = manifest_with(dependency::RUNNER, package, project)?;
    let mut updates = Vec::new();
    let is_ours = |file: &Path| {
        std::fs::read_to_string(file).is_ok_and(|source| source.contains("gpugate::main!"))
    };
    if !package.targets.iter().any(|target| is_ours(&target.src_path)) {
        // In edition 2015, adding a `[[test]]` would also stop cargo from finding the other tests.
        let edition = manifest.get(&["package", "edition"]);
        ensure!(
            edition.is_some_and(|edition| edition.as_str() != Some("2015")),
            "`#[gpu_test]` needs edition 2018 or later: set `edition` in {}",
            package.manifest_path.display()
        );
        let file = |name: &str| package.folder().join("tests").join(format!("{name}.rs"));
        let numbered = (2..).map(|number| format!("gpu{number}"));
        let mut names = ["gpu".to_owned()].into_iter().chain(numbered);
        let is_free = |name: &String| {
            package.targets.iter().all(|target| target.name != *name)
                && file(name).symlink_metadata().is_err()
        };
        let name = names.find(is_free).expect("the numbers do not run out");
        updates.push(FileUpdate::new(file(&name), include_str!("first_test.rs"), "a first test"));
        additions.push(format!("the test target `{name}`"));
        let target = Table::from_iter([("name", value(name)), ("harness", value(false))]);
        manifest.push(&[], "test", target)?;
    }
    updates.extend(FileUpdate::of(manifest, additions));
    Ok(updates)
}

fn nextest_settings(project: &Project) -> Result<Option<FileUpdate>> {
    let root = &project.workspace.root;
    let mut settings = TomlFile::read(&root.join(".config/nextest.toml"), root)?;
    let mut additions = Vec::new();
    if settings.get(&["profile", "default", "slow-timeout"]).is_none() {
        let mut timeout = InlineTable::from_iter([("period", "60s")]);
        timeout.insert("terminate-after", 10.into());
        settings.table(&["profile", "default"])?.insert("slow-timeout", value(timeout));
        additions.push("a limit of 10 minutes for each test".to_owned());
    }
    let wanted: toml_edit::DocumentMut = EXCLUSIVE_OVERRIDE.parse()?;
    let wanted = wanted["profile"]["default"]["overrides"][0].as_table().expect("it is a table");
    let overrides = settings.get(&["profile", "default", "overrides"]);
    let mut filters = (0..).map_while(|index| overrides?.get(index)).map(|it| it.get("filter"));
    if !filters.any(|filter| filter.and_then(Item::as_str) == wanted["filter"].as_str()) {
        settings.push(&["profile", "default"], "overrides", wanted.clone())?;
        additions.push("room for exclusive tests".to_owned());
    }
    Ok(FileUpdate::of(settings, additions))
}
