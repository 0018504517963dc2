//! Tells a test that was deleted from one that a `cfg` leaves out, by whether its function is still
//! written in the source. This can only excuse a missing test: when in doubt, the test is lost.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use gpugate_rules::Test;

/// The names of the functions in a package's source files.
pub struct SourceFunctions(HashSet<String>);

impl SourceFunctions {
    /// Nothing, if a file cannot be read, or if there is none, as beside an archive with no checkout.
    pub fn read(package_folder: &Path) -> Option<Self> {
        let mut functions = Self(HashSet::new());
        functions.add_folder(package_folder).ok()?;
        (!functions.0.is_empty()).then_some(functions)
    }

    fn add_folder(&mut self, folder: &Path) -> io::Result<()> {
        for entry in folder.read_dir()? {
            let entry = entry?;
            let path = entry.path();
            if entry.file_type()?.is_dir() {
                // The first of these files marks another package, and the second a build's output.
                let is_other =
                    ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|it| path.join(it).exists());
                let name = entry.file_name();
                if !is_other && name != "target" && !name.as_encoded_bytes().starts_with(b".") {
                    self.add_folder(&path)?;
                }
            } else if path.extension().is_some_and(|ending| ending == "rs") && path.is_file() {
                self.add_text(&String::from_utf8_lossy(&std::fs::read(&path)?));
            }
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        let is_of_word = |c: char| c.is_alphanumeric() || "_#$".contains(c);
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let words = code.flat_map(|line| line.split(|c| !is_of_word(c)));
        let mut follows_fn = false;
        for word in words.filter(|word| !word.is_empty()) {
            if std::mem::replace(&mut follows_fn, word == "fn") {
                self.0.insert(word.trim_start_matches("r#").to_owned());
            }
        }
    }

    /// Whether some function has the name that `path` ends with.
    pub fn defines(&self, path: &str) -> bool {
        self.0.contains(last_segment(path).trim_start_matches("r#"))
    }

    #[cfg(test)]
    pub fn of(text: &str) -> Self {
        let mut functions = Self(HashSet::new());
        functions.add_text(text);
        functions
    }
}

/// The path of the function that a test is, or that it is an rstest case of. A name alone cannot
/// tell the case `copies::size_1_64` from the test `hopper::sm_90_tma`, so `is_function` decides.
pub fn function_of(test: &str, is_function: impl Fn(&str) -> bool) -> &str {
    let Some(shortest) = Test::named(test).function else { return test };
    let ends = test.rmatch_indices("::").map(|(at, _)| at).filter(|end| *end >= shortest.len());
    let mut paths = [test].into_iter().chain(ends.map(|end| &test[..end]));
    let numbered = || Some(test.rsplit_once("::case_")?.0).filter(|it| it.len() >= shortest.len());
    paths.find(|path| is_function(path)).or_else(numbered).unwrap_or(test)
}

fn last_segment(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}
