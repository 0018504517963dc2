//! What the list reader accepts, and what it says of the rest.

use std::time::Duration;

use gpugate_engine::{TextFile, Workspace, lists};
use gpugate_rules::{Entry, GpuCount, Marker, Test};

fn source(text: &str) -> TextFile {
    TextFile { name: "skiplists/a.toml".into(), text: text.to_owned() }
}

fn entries(text: &str) -> Vec<Entry> {
    lists::parse_sound(&source(text)).unwrap_or_else(|error| panic!("{error}"))
}

/// What a list says, without where it says it.
fn meaning(text: &str) -> String {
    let gist = |entry: &Entry| {
        let tests = Vec::from_iter(entry.tests.iter().map(|p| p.wildcard.to_string()));
        let when = |rule: &gpugate_rules::Rule| rule.when.as_ref().map(|c| c.to_string());
        let rules = Vec::from_iter(entry.rules.iter().map(|rule| (&rule.marker, when(rule))));
        format!("{tests:?} {rules:?} {:?}\n", entry.review_by)
    };
    entries(text).iter().map(gist).collect()
}

const CLEAN: &str = r#"# Known bugs.
[[xfail]]
tests = ["copies"]
when = "os == linux"
bug = "nvbug 6952048"
matches = "never\nwritten"
outcome = "crash"
review_by = 2027-07-01
"#;

#[test]
fn a_list_as_people_save_it_means_what_a_clean_one_does() {
    let spans_lines = CLEAN.replace(r#""never\nwritten""#, "'''\nnever\nwritten'''");
    let mut forms = vec![
        CLEAN.replace('\n', "\r\n"),
        spans_lines.replace('\n', "\r\n"),
        spans_lines,
        format!("\u{feff}{CLEAN}"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', " \t\n\n\t"),
        CLEAN.replace(" = ", "="),
        format!("xfail = [{{ {} }}]", Vec::from_iter(CLEAN.lines().skip(2)).join(", ")),
    ];
    let spellings = [
        (r#"["copies"]"#, r#""copies""#),
        (r#"["copies"]"#, "[\n  ' copies ', # why\n]"),
        (r#""copies""#, r#""[exclusive] copies""#),
        ("2027-07-01", r#""2027-07-01""#),
        ("2027-07-01", "2027-07-01T09:00:00Z"),
        ("nvbug 6952048", "NVBUG-6952048"),
        ("nvbug 6952048", "nvbugs/6952048"),
        ("nvbug 6952048", "NVBug\u{a0}6952048"),
        ("crash", "CRASH"),
        ("[[xfail]]", "[[ \"xfail\" ]]"),
    ];
    forms.extend(spellings.map(|(clean, other)| CLEAN.replace(clean, other)));
    for form in forms {
        assert_eq!(meaning(&form), meaning(CLEAN), "{form}");
    }
    assert_eq!(meaning("") + &meaning("\u{feff}# Nothing yet."), "");
}

#[test]
fn each_key_of_a_mark_or_a_requirement_is_a_rule_under_the_entrys_condition() {
    let read = entries(
        "\n[[mark]]\ntests = '*'\nwhen = 'wsl'\nthread_unsafe = true\nisolated = false\n\
         timeout = '2m'\nreason = 'one latch'\n[[require]]\ntests = 'a'\ngpus = '2..'\n",
    );
    let rules = Vec::from_iter(read.iter().flat_map(|entry| &entry.rules));
    let seen = rules.iter().map(|rule| (rule.marker.clone(), rule.when.is_some(), rule.place.line));
    let expected = [
        (Marker::ThreadUnsafe { reason: Some("one latch".into()) }, true, 2),
        (Marker::Timeout(Duration::from_secs(120)), true, 2),
        (Marker::Gpus(GpuCount { least: 2, most: None }), false, 9),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
}

/// A list with `«»` around what is at fault, and the start of what is said of it.
#[rustfmt::skip]
const MISTAKES: &[(&str, &str)] = &[
    ("[[«xfial»]]", "unknown table `xfial`: did you mean `xfail`?"),
    ("[[«XFAIL»]]", "unknown table `XFAIL`: did you mean `xfail`?"),
    ("[«skip»]\ntests = 'a'", "`skip` is a list of entries: start each with `[[skip]]`"),
    ("skip = [«'a'»]", "`skip` is a list of entries"),
    ("«tests» = 'a'", "`tests` is outside any entry: put a header above it"),
    ("[[skip]]\n«test» = 'a'", "unknown key `test`: did you mean `tests`?"),
    ("[[require]]\n«when» = 'wsl'", "unknown key `when`: expected one of: tests, "),
    ("[[skip]]\ntests = 'a'\n«tests» = 'b'", "duplicate key"),
    ("[[skip]]\ntests = «“a”»", "string values must be quoted, expected literal string: use straight"),
    ("«[[skip]]»\nreason = 'r'", "this entry names no test: add `tests = "),
    ("«[[skip]]»\ntests = []\nreason = 'r'", "this entry names no test"),
    ("[[skip]]\ntests = ['a', «1»]", "`tests` takes text in quotes"),
    ("[[skip]]\ntests = ['é', «' '»]", "`tests` takes text that is not empty"),
    ("[[skip]]\nbinary = «['a']»", "`binary` takes text in quotes"),
    ("[[skip]]\nreview_by = «'01/07/2027'»", "`review_by` takes a date as year-month-day"),
    ("[[skip]]\nreview_by = «'2027-02-30'»", "`review_by` takes a date as year-month-day"),
    ("[[skip]]\nwhen = 'wsl && «tgera»'", "unknown fact `tgera`: did you mean `tegra`?"),
    ("[[skip]]\nwhen = '''\n  wsl &&\n  gpu.sm >= «90»'''", "`gpu.sm` cannot be 90: no version"),
    ("[[skip]]\nwhen = «\"env(\\\"A\\\") && tgera\"»", "unknown fact `tgera`"),
    ("[[skip]]\nwhen = «true»", "`when` takes text in quotes"),
    ("«[[skip]]»\ntests = 'a'", "`skip` needs `reason`: say why it must not run"),
    ("«[[xfail]]»\ntests = 'a'", "`xfail` needs `bug`: file one, and give its id"),
    ("«[[flaky]]»\ntests = 'a'", "`flaky` needs `bug`"),
    ("[[xfail]]\ntests = 'a'\nbug = «'TODO'»", "`TODO` is a placeholder: file the bug"),
    ("[[xfail]]\ntests = 'a'\nbug = «'nvbug 9999'»", "`nvbug 9999` is a placeholder"),
    ("[[xfail]]\ntests = 'a'\nbug = «6952048»", "`6952048` is not a bug id: write `nvbug N`"),
    ("[[xfail]]\ntests = 'a'\nbug = 'A-1'\nmatches = «''»", "`matches` takes text that is not empty"),
    ("[[xfail]]\ntests = 'a'\nbug = 'A-1'\noutcome = «'crsah'»", "unknown outcome `crsah`: did you mean `crash`?"),
    ("[[xfail]]\ntests = 'a'\nbug = 'A-1'\nstrict = «'no'»", "`strict` takes true or false, without quotes"),
    ("«[[xfail]]»\ntests = 'a'\nbug = 'A-1'\nstrict = false", "`xfail` needs `matches`: `strict = false`"),
    ("[[flaky]]\ntests = 'a'\nbug = 'A-1'\nattempts = «1»", "`attempts` takes an integer from 2 to 100"),
    ("[[require]]\ntests = 'a'\nrequires = «'gpu.count > 1'»", "`requires` cannot use `gpu.count`: write `gpus"),
    ("[[require]]\ntests = 'a'\ngpus = «'3..2'»", "`gpus` takes a number, or a range"),
    ("[[mark]]\ntests = 'a'\nthreads = «2.5»", "`threads` takes an integer from 1 to 1024"),
    ("[[mark]]\ntests = 'a'\ntimeout = «30»", "`timeout` takes a time with its unit"),
    ("[[mark]]\ntests = 'a'\nthread_unsafe = «1»", "`thread_unsafe` takes these keys: when, reason"),
    ("[[mark]]\ntests = 'a'\nwhen = 'wsl'\n«thread_unsafe» = { when = 'wsl' }", "`when` is given twice"),
    ("«[[mark]]»\ntests = 'a'\nisolated = false", "this entry sets no marker: it takes: "),
];

#[test]
fn each_mistake_is_named_and_pointed_at_however_the_list_is_saved() {
    for (marked, message) in MISTAKES {
        for marked in [marked.to_string(), format!("\u{feff}# é\n{marked}\n").replace('\n', "\r\n")]
        {
            let text = marked.replace(['«', '»'], "");
            let span = marked.find('«').unwrap()..marked.find('»').unwrap() - '«'.len_utf8();
            let (entries, problems) = lists::parse(&source(&text));
            let [problem] = &problems[..] else { panic!("{marked}: {problems:?}") };
            assert!(entries.is_empty() && problem.to_string().starts_with(message), "{problem}");
            let spans_crlf = text.contains("'''\r");
            assert!(problem.span == span || spans_crlf && problem.span.end > span.end, "{marked}");
        }
    }
}

#[test]
fn one_bad_entry_hides_no_other() {
    let text = format!("[[skip]]\ntests = 'a'\n{CLEAN}[[mark]]\n[[other]]\n");
    let (entries, problems) = lists::parse(&source(&text));
    let at = Vec::from_iter(problems.iter().map(|problem| &text[problem.span.clone()]));
    assert_eq!((entries.len(), at), (1, vec!["[[skip]]", "[[mark]]", "other"]));
}

fn load(files: &[(&str, &[u8])]) -> Result<usize, String> {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("skiplists/h100")).unwrap();
    for (name, bytes) in files {
        std::fs::write(root.path().join("skiplists").join(name), bytes).unwrap();
    }
    let list = lists::load(&Workspace::at(root.path().into()).unwrap());
    Ok(list.map_err(|e| e.to_string())?.matches(&"any".into(), &Test::named("copies")).len())
}

#[test]
fn every_list_applies_and_what_editors_leave_does_not() {
    let (list, junk) = (CLEAN.as_bytes(), &b"["[..]);
    let files = [("a.toml", list), ("B.TOML", list), (".#a.toml", junk), ("a.toml~", junk)];
    assert_eq!(load(&files), Ok(2));
}

#[test]
fn a_list_that_does_not_load_names_its_file_and_the_cause() {
    let refusal = |bytes: &[u8]| load(&[("a.toml", bytes)]).unwrap_err();
    assert_eq!(
        refusal("\u{feff}[[xfial]]\r\n".as_bytes()),
        "unknown table `xfial`\n --> skiplists/a.toml:1:3\n  |\n1 | [[xfial]]\n  |   ^^^^^ did you mean `xfail`?"
    );
    assert_eq!(refusal(b"\xff\xfe#\0"), "skiplists/a.toml is not UTF-8: save it as UTF-8");
    assert!(refusal(b"```toml\n").contains("Markdown fence"));
    assert!(refusal(b"[[skip]]\n<<<<<<< HEAD\n").contains("merge conflict"));
    assert!(refusal("[[skip]]\ntests\u{a0}= 'a'".as_bytes()).contains("no-break"));
    assert!(refusal(CLEAN.replace('\n', "\r").as_bytes()).contains("carriage return"));
    assert!(refusal(format!("a = {}", "[".repeat(10_000)).as_bytes()).contains("recurs"));
}

#[test]
fn a_list_that_would_not_be_read_is_an_error() {
    let list = CLEAN.as_bytes();
    for name in ["h100/gpu.toml", "gpu.toml.txt", "gpu.toml.bak", "gpu.tml", "gpu", "h100/gpu.txt"]
    {
        let error = load(&[("a.toml", list), (name, list)]).unwrap_err();
        assert!(error.starts_with(&format!("skiplists/{name} looks like a skiplist")), "{error}");
    }
    let others = ["a.toml", "a.toml.orig", "#a.toml#", ".old.toml", "README.md", "schema.json"];
    assert_eq!(load(&others.map(|name| (name, list))), Ok(1));
    assert_eq!(load(&[("OWNERS", b"the GPU team")]), Ok(0));
}

#[test]
fn the_limits_are_for_all_lists_together() {
    // These are not TOML, so the limits must be checked before anything is parsed.
    for (half, limit) in
        [("'a',".repeat(250_001), "500000 patterns"), ("x".repeat(9 << 20), "16 MiB")]
    {
        let error = load(&[("a.toml", half.as_bytes()), ("b.toml", half.as_bytes())]).unwrap_err();
        assert!(error.contains("skiplists/b.toml") && error.contains(limit), "{error}");
    }
}
