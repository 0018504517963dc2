//! JUnit and Markdown, read back by parsers. `ci/browser` tests the page in a browser.

use pulldown_cmark::{Event, Options, Parser, Tag};
use quick_junit::{Property, Report, TestCaseStatus};

use super::{Log, RecordFolder, failed, green};

const MARKUP: &str = "</script><b>&\"]]> `` | [x](y) @team\u{1b}[31m\0\u{ffff}\n```\n# title";

fn written(log: Log) -> RecordFolder {
    let folder = RecordFolder::new();
    folder.write(".config/gpugate.toml", "[bug_links]\nfixture = 'https://bugs.test/{id}'\n");
    let files = ["--junit=out/r.xml", "--markdown=out/r.md", "--html=out/r.html", "."];
    let ran = folder.write("x.jsonl", log).report(&files);
    assert!(!ran.exited(1).stdout.contains(['\u{1b}', '\0']));
    folder
}

fn varied() -> Log {
    let log = Log::started("x", Some("t4"), Some("1/2")).on("t4").planned(&["ok", "sum", "known"]);
    let log = log.skip("big", "needs 2 GPUs").pass("ok");
    let log = log.result("known", failed("xfail", "never written", Some("FIXTURE-1")), "", false);
    log.result("sum", failed("fail", "wrong sum\nleft: 1", None), "launching\n", false)
        .seal(&[], 100)
}

#[test]
fn junit_has_reasons_bugs_machines_and_what_is_missing() {
    let junit = Report::deserialize_from_str(&written(varied()).read("out/r.xml")).unwrap();
    assert_eq!((junit.tests, junit.failures, junit.errors, junit.skipped), (5, 1, 1, 2));
    let [problems, suite] = &junit.test_suites[..] else { panic!("{junit:?}") };
    assert_eq!(problems.test_cases[0].name.as_str(), "t4: missing shard 2/2");
    for property in [("lane", "t4"), ("gpu.sm", "7.5"), ("driver.version", "595.91.07")] {
        assert!(suite.properties.contains(&Property::from(property)), "{property:?}");
    }
    let [big, known, ok, sum] = &suite.test_cases[..] else { panic!("{suite:?}") };
    for (case, kind, why) in
        [(big, "skip", "needs 2 GPUs"), (known, "xfail", "never written [FIXTURE-1]")]
    {
        let (message, ty) = (Some(why.into()), Some(kind.into()));
        assert_eq!(case.status, TestCaseStatus::Skipped { message, ty, description: None });
    }
    assert!(known.properties.contains(&("bug_url", "https://bugs.test/1").into()));
    assert_eq!((&ok.status, ok.time.unwrap().as_millis()), (&TestCaseStatus::success(), 250));
    assert_eq!(sum.system_out.as_deref().map(str::trim), Some("launching"));
}

#[test]
fn junit_shows_a_flaky_test_as_a_pass_with_its_failure_and_loses_no_tab() {
    let flaky = failed("flaky", "late\n\tby\t2 ms", Some("FIXTURE-1"));
    let log = Log::plain("x", None).on("t4").result("a", flaky, "x\ty", false).fail("b", "no");
    let junit = Report::deserialize_from_str(&written(log).read("out/r.xml")).unwrap();
    let suite = &junit.test_suites[1];
    assert_eq!((suite.tests, suite.failures, suite.time.unwrap().as_millis()), (2, 1, 500));
    let case = &suite.test_cases[0];
    let TestCaseStatus::Success { flaky_runs } = &case.status else { panic!("{case:?}") };
    let [attempt] = &flaky_runs[..] else { panic!("{case:?}") };
    let texts = [&attempt.ty, &attempt.message, &attempt.description, &case.system_out];
    assert_eq!(
        texts.map(|text| text.as_deref().unwrap()),
        ["flaky", "late [FIXTURE-1]", "late\n\\tby\\t2 ms", "x\\ty"]
    );
}

#[test]
fn markdown_puts_what_needs_action_first() {
    insta::assert_snapshot!(written(varied()).read("out/r.md"));
}

#[test]
fn markdown_stays_within_what_github_shows() {
    let mut log = Log::plain("x", None).on("t4");
    for index in 0..300 {
        let text = format!("{index} {}", "é`".repeat(2000));
        log = log.result(&text, failed("fail", &text, None), &text, false);
    }
    let markdown = written(log).read("out/r.md");
    assert!(markdown.len() < 1 << 20 && markdown.contains("And 275 more"));
}

#[test]
fn users_text_stays_text() {
    let log = Log::plain(MARKUP, Some(MARKUP)).on("t4").skip("skipped", MARKUP);
    let folder = written(log.result(MARKUP, failed("fail", MARKUP, None), MARKUP, false));
    let spelt = r#"</script><b>&"]]> `` | [x](y) @team\u{1b}[31m\u{0}"#;

    let junit = Report::deserialize_from_str(&folder.read("out/r.xml")).unwrap();
    let name = format!("{spelt}\u{fffd}\\n```\\n# title");
    assert_eq!(junit.test_suites[1].test_cases[0].name.as_str(), name);

    let (markdown, mut in_block, mut spans) = (folder.read("out/r.md"), false, 0);
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(tag) => in_block = matches!(tag, Tag::CodeBlock(_)),
            Event::Code(text) => spans += usize::from(text.contains(spelt)),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !in_block => {
                assert!(!["script", "team", "title"].iter().any(|w| text.contains(w)), "{text}");
            }
            _ => {}
        }
    }
    assert_eq!(spans, 5, "{markdown}");
    assert_eq!(folder.read("out/r.html").matches("</script>").count(), 2);
}

#[test]
fn a_bug_link_must_be_a_web_address_with_an_id() {
    for template in ["javascript:alert({id})", "https://bugs.test/"] {
        let folder = RecordFolder::new();
        folder.write(".config/gpugate.toml", format!("[bug_links]\nnvbug = '{template}'\n"));
        folder.write("x.jsonl", green("x", "t4")).report(&["."]).exited(2).says("bug_links.nvbug");
    }
}

#[test]
fn junit_is_split_into_files_that_each_fit_and_lose_no_test() {
    let folder = RecordFolder::new();
    for lane in ["t4", "l4"] {
        let log = Log::plain(lane, Some(lane)).on(lane);
        let log = (0..200).fold(log, |log, test| log.fail(&format!("t{test}"), "wrong <sum>"));
        folder.write(&format!("{lane}.jsonl"), log);
    }
    let cases = |options: &[&str], limit: usize| {
        folder.report(&[&[".", "--junit=out/r.xml"], options].concat()).exited(1);
        let mut cases = Vec::new();
        for file in std::fs::read_dir(folder.0.path("out")).unwrap() {
            let xml = std::fs::read_to_string(file.unwrap().path()).unwrap();
            assert!(xml.len() <= limit, "{}", xml.len());
            for suite in Report::deserialize_from_str(&xml).unwrap().test_suites {
                assert!(suite.failures == 0 || !suite.properties.is_empty());
                let name =
                    |case: &quick_junit::TestCase| format!("{:?} {:?}", case.classname, case.name);
                cases.extend(suite.test_cases.iter().map(name));
            }
        }
        cases.sort();
        cases
    };
    let whole = cases(&[], usize::MAX);
    assert_eq!(cases(&["--junit-split=20KB"], 20_000), whole);
    assert!(folder.0.path("out/r-4.xml").exists());
    assert_eq!(cases(&["--junit-split"], 30_000_000), whole, "the old parts are gone");
}
