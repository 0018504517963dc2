//! The review, on a pseudo-terminal.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use gpugate_testkit::Ran;

use super::{GPUGATE, LIST, Sandbox, fails, machine};

/// Proposes an entry for each of `a`, `b` and `c`, calls `meanwhile` at the first question, and
/// then types `keys`.
fn review(keys: &str, meanwhile: impl FnOnce(&Sandbox)) -> (Ran, String) {
    let sandbox = Sandbox::new("");
    sandbox.play(&machine("t4"), &[("a", fails("aaa")), ("b", fails("bbb")), ("c", fails("ccc"))]);
    let mut script = sandbox.command("/usr/bin/script");
    script
        .env("GPUGATE", GPUGATE)
        .env("NO_COLOR", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    script.args(["-qec", "exec \"$GPUGATE\" skiplist update runs --bug FIXTURE-7", "/dev/null"]);
    let mut child = script.spawn().expect("util-linux's `script` gives the terminal");
    let (mut screen, mut seen) = (BufReader::new(child.stdout.take().unwrap()), Vec::new());
    screen.read_until(b'?', &mut seen).unwrap();
    meanwhile(&sandbox);
    child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
    screen.read_to_end(&mut seen).unwrap();
    let output = std::process::Output { stdout: seen, ..child.wait_with_output().unwrap() };
    (Ran::new(&output, Vec::new()), sandbox.read(LIST))
}

#[test]
fn only_the_changes_that_are_accepted_are_made() {
    for (keys, expected) in
        [("y\nn\nwhat\n\nYes\n", "ac"), ("n\na\n", "bc"), ("y\nq\n", "a"), ("q\n", "")]
    {
        let (ran, list) = review(keys, |_| ());
        ran.exited(0).says("Make change 1 of 3?");
        let made = "abc".chars().filter(|name| list.contains(&format!("[\"{name}\"]")));
        assert_eq!(String::from_iter(made), expected, "{ran}");
    }
}

#[test]
fn a_review_that_is_cut_off_writes_nothing() {
    let (ran, list) = review("y\n\u{4}", |_| ());
    ran.exited(2).says("nothing was written");
    assert_eq!(list, "");
}

#[test]
fn an_edit_made_during_the_review_is_not_lost() {
    let (ran, list) = review("a\n", |sandbox| sandbox.write(LIST, "# Typed meanwhile.\n"));
    ran.exited(2).says("it changed while this command ran");
    assert_eq!(list, "# Typed meanwhile.\n");
}
