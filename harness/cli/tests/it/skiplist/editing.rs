//! `add` and `remove`, and what every edit promises.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use super::{GPUGATE, LIST, Sandbox};

const SAVED: &str = "\u{feff}# Top.\r\n\r\n[[skip]]   # why\r\n  tests='a'\r\n  reason = 'r'\r\n";

#[test]
fn adding_and_removing_leaves_every_other_byte() {
    let sandbox = Sandbox::new(SAVED);
    sandbox
        .skiplist("add XFAIL b c b --bug nvbugs/6952048 --review-by 2999-01-01 --set strict=true")
        .exited(0);
    let added = "\r\n[[xfail]]\r\ntests = [\"b\", \"c\"]\r\nbug = \"nvbugs/6952048\"\r\n\
                 review_by = 2999-01-01\r\nstrict = true\r\n";
    assert_eq!(sandbox.read(LIST), format!("{SAVED}{added}"));
    sandbox
        .skiplist("add xfail c --bug NVBUG-6952048")
        .exited(0)
        .says(":7 already says this of `c`");
    sandbox.skiplist("remove b").exited(0).says("+tests = [\"c\"]");
    sandbox.skiplist("remove c --table skip").exited(1).says("nothing was removed");
    sandbox.skiplist("remove --bug 'nvbug 6952048'").exited(0);
    assert_eq!(sandbox.read(LIST), SAVED);
}

#[test]
fn removing_a_name_never_removes_a_wider_pattern() {
    let sandbox = Sandbox::new("[[skip]]\ntests = ['m::*', 'm::a', 'n::a']\nreason = 'r'\n");
    sandbox.skiplist("remove m::a").exited(0).says("`m::*` still names `m::a`");
    sandbox.skiplist("remove m::*").exited(0);
    assert_eq!(sandbox.read(LIST), "[[skip]]\ntests = ['n::a']\nreason = 'r'\n");
}

#[test]
fn text_stays_text() {
    let (sandbox, text) = (Sandbox::new(""), "a\"\n[[skip]]\r\n'''\\ \u{1b}[2J\u{7f}é");
    let mut add = sandbox.command(GPUGATE);
    let added = add.args(["skiplist", "add", "skip", text, "--reason", text]).output().unwrap();
    assert!(added.status.success() && !added.stdout.contains(&0x1b));
    let rows: serde_json::Value = sandbox.skiplist("list --json").json();
    assert_eq!((&rows[0]["patterns"][0], &rows[0]["reason"]), (&text.into(), &text.into()));
    assert_eq!(sandbox.skiplist("list").never_says("\u{1b}").stdout.lines().count(), 2);
}

#[test]
fn a_command_that_fails_changes_nothing() {
    let list = "xfail = [{ tests = 'a', bug = 'FIXTURE-7' }]\n";
    let sandbox = Sandbox::new(list);
    for (line, said) in [
        ("add xfail b", "`xfail` needs `bug`"),
        ("add xfail b --bug nvbug-0000", "placeholder"),
        ("add skip b --reason r --when tgera", "did you mean `tegra`?"),
        ("add mark b --set exclusiv", "did you mean `exclusive`?"),
        ("add skip b --reason r --file ../up.toml", "would not be read"),
        ("add xfail b --bug FIXTURE-7", "layout cannot be edited safely"),
    ] {
        sandbox.skiplist(line).exited(2).says(said);
    }
    sandbox.write("skiplists/locked.toml", list);
    let locked = sandbox.path("skiplists/locked.toml");
    fs::set_permissions(locked, Permissions::from_mode(0o444)).unwrap();
    sandbox.skiplist("remove a").exited(2).says("skiplists/locked.toml").says("read-only");
    sandbox.write("skiplists/torn.toml", "[[skip");
    sandbox.skiplist("remove a").exited(2).says("skiplists/torn.toml:1");
    assert_eq!(sandbox.read(LIST), list);
    assert_eq!(fs::read_dir(sandbox.path("skiplists")).unwrap().count(), 3);
}

#[test]
fn an_entry_joins_its_bugs_list_and_a_link_and_its_mode_survive() {
    let sandbox = Sandbox::new("");
    sandbox.write("shared.toml", "[[skip]]\ntests = 'a'\nbug = 'FIXTURE-7'\n");
    let (shared, link) = (sandbox.path("shared.toml"), sandbox.path("skiplists/b.toml"));
    fs::set_permissions(&shared, Permissions::from_mode(0o664)).unwrap();
    symlink(&shared, &link).unwrap();
    sandbox.skiplist("add skip b --bug fixture-7").says("to skiplists/b.toml");
    sandbox.skiplist("add skip c --bug FIXTURE-8").says("to skiplists/gpu.toml");
    sandbox.skiplist("add skip d --bug FIXTURE-7 --file orin").says("to skiplists/orin.toml");
    sandbox
        .skiplist("add skip e --reason r --file ./skiplists/orin.toml")
        .says("to skiplists/orin.toml");
    assert!(link.is_symlink() && sandbox.read("shared.toml").contains("\"b\""));
    assert_eq!(shared.metadata().unwrap().permissions().mode() & 0o777, 0o664);
}

#[test]
fn commands_at_once_lose_no_entry() {
    let sandbox = Sandbox::new(SAVED);
    let start = |index| {
        let mut add = sandbox.command(GPUGATE);
        add.args(["skiplist", "add", "skip", &format!("t{index}"), "--reason=r"]);
        add.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    for mut child in Vec::from_iter((0..12).map(start)) {
        assert!(child.wait().unwrap().success());
    }
    sandbox.skiplist("check").exited(0).says("Checked 13 entries");
}
