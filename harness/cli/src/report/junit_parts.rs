//! Splits JUnit XML into files of a limited size.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gpugate_capabilities::Size;
use quick_junit::TestSuite;
use rayon::prelude::*;

use super::junit::{add_case, write_suites};

/// The suites of each file, in order. There is always a first. A single test that is larger than
/// the `limit` gets a file to itself.
pub fn split(suites: Vec<TestSuite>, limit: Size) -> io::Result<Vec<Vec<TestSuite>>> {
    let pieces = Vec::from_par_iter(suites.into_par_iter().map(|suite| pieces(suite, limit)));
    let (mut files, mut used) = (vec![Vec::new()], 0);
    for (piece, size) in pieces.into_iter().collect::<io::Result<Vec<_>>>()?.into_iter().flatten() {
        if used > 0 && used + size > limit.0 {
            files.push(Vec::new());
            used = 0;
        }
        used += size;
        files.last_mut().expect("there is always a first").push(piece);
    }
    Ok(files)
}

/// Halves `suite` until each piece fits, and gives the size of a file that has that piece alone.
fn pieces(mut suite: TestSuite, limit: Size) -> io::Result<Vec<(TestSuite, u64)>> {
    let size = size_alone(&suite)?;
    if size <= limit.0 || suite.tests == 1 {
        return Ok(vec![(suite, size)]);
    }
    let later = suite.test_cases.split_off(suite.tests / 2);
    let mut all = Vec::new();
    for cases in [suite.test_cases, later] {
        let mut half = TestSuite::new(suite.name.clone());
        half.properties.clone_from(&suite.properties);
        cases.into_iter().for_each(|case| add_case(&mut half, case));
        all.extend(pieces(half, limit)?);
    }
    Ok(all)
}

fn size_alone(suite: &TestSuite) -> io::Result<u64> {
    let mut xml = Vec::new();
    write_suites(&mut xml, vec![suite.clone()]).map(|()| xml.len() as u64)
}

/// `junit.xml` for the first file, `junit-2.xml` for the second, and so on.
pub fn path_of(first: &Path, number: usize) -> PathBuf {
    if number == 1 {
        return first.to_owned();
    }
    let mut name = first.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number}"));
    first.with_file_name(name).with_added_extension(first.extension().unwrap_or_default())
}

/// Removes the files after the first `count` that an earlier, larger report left, since a viewer
/// would show their results too.
pub fn remove_stale(first: &Path, count: usize) -> io::Result<()> {
    let is_ours = |path: &PathBuf| {
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(200).read_to_end(&mut start)).is_ok()
            && String::from_utf8_lossy(&start).contains("<testsuites name=\"gpugate\"")
    };
    (count + 1..)
        .map(|number| path_of(first, number))
        .take_while(is_ours)
        .try_for_each(fs::remove_file)
}
