//! `gpugate init`: sets a crate up. It only ever adds.

mod dependency;
mod document;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use document::Document;
use gpugate_capabilities::did_you_mean;
use gpugate_engine::TextFile;
use toml_edit::{InlineTable, Item, Table, value};

use crate::exit::Exit;
use crate::inventory::cargo::{Metadata, Package};
use crate::output::{self, GOOD, plain};
use crate::project::Project;
use crate::user_file::Staged;

/// Has nextest start nothing beside an exclusive test, which would else wait for its device on
/// the clock.
pub const EXCLUSIVE_OVERRIDE: &str = r#"
# gpugate tags the tests that need a GPU to themselves.
[[profile.default.overrides]]
filter = 'test(/^\[exclusive\] /)'
threads-required = "num-test-threads"
"#;

const EXAMPLES: &str = "\
Examples:
  gpugate init
  gpugate init --package kernels      One member of a workspace

Plain #[test]s need no init: `gpugate run` applies skiplists/*.toml to them as they are.";

/// Set a crate up: the dependency, a first test, a skiplist and nextest's settings
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The member of the workspace that gets the test [default: the one in the current folder]
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
}

/// A file's new text, and what it gains.
struct Change {
    path: PathBuf,
    text: String,
    gains: Vec<String>,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    project.require_package()?;
    let metadata = Metadata::of(project)?;
    let package = choose(&metadata, args.package.as_deref(), project)?;
    // Nothing is written until every file has been understood.
    let mut changes = set_package_up(package, project)?;
    changes.extend(nextest_settings(project)?);
    if project.workspace.skiplist_files()?.is_empty() {
        let path = project.workspace.skiplists().join("gpu.toml");
        changes.push(Change::new(path, include_str!("skiplist.toml"), "a skiplist to fill in"));
    }

    let staged = changes.iter().map(|change| Staged::new(&change.path, &change.text));
    staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(Staged::commit)?;
    let mut out = output::stdout();
    for Change { path, gains, .. } in &changes {
        let name = TextFile::name_of(path, &project.workspace.root);
        writeln!(out, "{GOOD}Added{GOOD:#} to {}: {}", plain(&name), plain(&gains.join("; ")))?;
    }
    let state = if changes.is_empty() { "was set up already" } else { "is set up" };
    writeln!(out, "{} {state}. Run its tests with `gpugate run`.", package.name)?;
    out.flush()?;
    Ok(Exit::Fine)
}

impl Change {
    fn new(path: PathBuf, text: &str, gain: &str) -> Self {
        Self { path, text: text.to_owned(), gains: vec![gain.to_owned()] }
    }

    fn of(document: Document, gains: Vec<String>) -> Option<Self> {
        (!gains.is_empty()).then(|| Self { text: document.text(), path: document.path, gains })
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
        _ => bail!("say which member gets the test with --package: {}", names.join(", ")),
    }
}

fn set_package_up(package: &Package, project: &Project) -> Result<Vec<Change>> {
    let root = &project.workspace.root;
    let mut manifest = Document::read(&package.manifest_path, root)?;
    let (mut changes, mut gains) = (Vec::new(), Vec::new());
    if ["dev-dependencies", "dependencies"].iter().all(|t| manifest.get(&[t, "gpugate"]).is_none())
    {
        let top = Document::read(&root.join("Cargo.toml"), root)?;
        let source = match top.get(&["workspace", "dependencies", "gpugate"]) {
            Some(_) => InlineTable::from_iter([("workspace", true)]),
            None => dependency::source(),
        };
        gains.push(format!("the dev-dependency gpugate = {source}"));
        manifest.table(&["dev-dependencies"])?.insert("gpugate", value(source));
    }
    let is_ours = |file: &Path| {
        std::fs::read_to_string(file).is_ok_and(|source| source.contains("gpugate::main!"))
    };
    if !package.targets.iter().any(|target| is_ours(&target.src_path)) {
        // There, a `[[test]]` also stops cargo from finding the other tests.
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
        changes.push(Change::new(file(&name), include_str!("first_test.rs"), "a first test"));
        gains.push(format!("the test target `{name}`"));
        let target = Table::from_iter([("name", value(name)), ("harness", value(false))]);
        manifest.push(&[], "test", target)?;
    }
    changes.extend(Change::of(manifest, gains));
    Ok(changes)
}

fn nextest_settings(project: &Project) -> Result<Option<Change>> {
    let root = &project.workspace.root;
    let mut settings = Document::read(&root.join(".config/nextest.toml"), root)?;
    let mut gains = Vec::new();
    if settings.get(&["profile", "default", "slow-timeout"]).is_none() {
        let mut timeout = InlineTable::from_iter([("period", "60s")]);
        timeout.insert("terminate-after", 10.into());
        settings.table(&["profile", "default"])?.insert("slow-timeout", value(timeout));
        gains.push("a limit of 10 minutes for each test".to_owned());
    }
    let wanted: toml_edit::DocumentMut = EXCLUSIVE_OVERRIDE.parse()?;
    let wanted = wanted["profile"]["default"]["overrides"][0].as_table().expect("it is a table");
    let overrides = settings.get(&["profile", "default", "overrides"]);
    let mut filters = (0..).map_while(|index| overrides?.get(index)).map(|it| it.get("filter"));
    if !filters.any(|filter| filter.and_then(Item::as_str) == wanted["filter"].as_str()) {
        settings.push(&["profile", "default"], "overrides", wanted.clone())?;
        gains.push("room for exclusive tests".to_owned());
    }
    Ok(Change::of(settings, gains))
}
