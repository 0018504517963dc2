"""Five machines, of which one has a broken driver and one lost most of its results."""

import re
from pathlib import Path

from browsing import Visit
from playwright.sync_api import expect
from recording import PASSED, Run, built_in, failed

CAUSE = "cuInit returned 803 (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)"
BROKEN = f"the GPU stack is broken: {CAUSE}. Likely fix: reboot"
WRONG_SUM = "assertion `left == right` failed: sums differ\n  left: 499500\n right: 499499"
LONG_NAME = "matmul::tensor_cores::a_name_so_long_that_a_phone_must_wrap_it::f16_transposed_64x64"
SMALL = [f"copies::case_{index:03}" for index in range(250)]
NOWHERE = ["tma::needs_blackwell_1", "tma::needs_blackwell_2", "tma::needs_blackwell_3"]
# The failures come last by name, and one of them is on two machines.
FAILURES = {"h100": ["scan::sums", "zip::wraps"], "l4": ["zip::wraps"], "gh200": [LONG_NAME]}
OTHERS = ["graphs::fixed", "graphs::known", "graphs::mostly_fine", "graphs::too_slow"]


def work(launches: int, mebibytes: int) -> dict[str, object]:
    counted = {"launches": launches, "copies": 0, "peak_memory": mebibytes << 20}
    return {"activity": {"measured": counted}}


def healthy(lane: str) -> Run:
    run = Run(lane, built_in(lane))
    for index, name in enumerate(SMALL):
        run.plan(name)
        measured = {7: work(9000, 1), 8: work(2, 3072), 9: work(0, 0)}.get(index, work(1, 1))
        if lane != "t4" or index < 10:
            seconds = 42.0 if (lane, index) == ("l4", 200) else 0.002
            run.result(name, seconds=seconds, measured=measured if lane == "h100" else {})
    for name in NOWHERE:
        run.skip(name, "needs gpu.sm >= 10.0")
    for name in ("scan::sums", "zip::wraps", LONG_NAME):
        if name in FAILURES.get(lane, []):
            output = "".join(f"step {step} on {lane}\n" for step in range(300))
            run.test(name, failed(WRONG_SUM), output=output)
        else:
            run.test(name)
    known = failed("illegal address", "xfail", bug="BENCH-1")
    fixed = {**PASSED, "verdict": "unexpected_pass", "bug": "BENCH-1"}
    run.plan("graphs::fixed", {"xfail": ["BENCH-1"]})
    run.result("graphs::fixed", fixed if lane == "l4" else known)
    # These three name BENCH-2, though it decided only the last one's result.
    run.plan("graphs::known", {"xfail": ["BENCH-1", "BENCH-2"]})
    run.result("graphs::known", known)
    run.plan("graphs::mostly_fine", flaky=["BENCH-2"])
    run.result("graphs::mostly_fine")
    run.skip("graphs::too_slow", "it takes an hour", bug="BENCH-2")
    return run


def write_records(folder: Path) -> None:
    for lane in ("gh200", "h100", "l4"):
        healthy(lane).write(folder)
    t4 = healthy("t4")
    t4.problem("shared_process_died", "a worker crashed as it exited", "Mark its tests `isolated`")
    t4.write(folder)
    stack = {"state": "broken", "cause": CAUSE, "fix": "reboot"}
    sick = Run("a100", {**built_in("no-gpu"), "stack": stack})
    for name in [*SMALL, *NOWHERE, "scan::sums", "zip::wraps", LONG_NAME, *OTHERS]:
        sick.plan(name, {"refuse": {"text": BROKEN}})
        sick.result(name, {"verdict": "fail", "outcome": {"not_run": BROKEN}}, seconds=0)
    sick.write(folder)


def test_the_address_holds_the_view_and_the_open_test(visit: Visit) -> None:
    visit.open()
    page = visit.page
    visit.view("No result").click()
    page.select_option("#machine", "t4")
    page.locator("#search").press_sequentially("case_")
    page.select_option("#sort", "name")
    page.click("#next")
    visit.row("case_115").locator(".name").click()
    expect(visit.dialog).to_be_visible()

    def is_as_it_was_left() -> None:
        expect(page.locator("#test-name")).to_contain_text("case_115")
        expect(page.locator("#test-machine")).to_have_value("t4")
        expect(page.locator("#search")).to_have_value("case_")
        expect(page.locator("#sort")).to_have_value("name")
        expect(visit.view("No result").locator("input")).to_be_checked()
        expect(visit.range).to_have_text("101 to 200 of 240 tests")

    link = page.url
    page.reload()
    is_as_it_was_left()
    page.go_back()
    expect(visit.dialog).to_be_hidden()
    page.go_back()
    expect(visit.range).to_have_text("1 to 100 of 240 tests")
    page.go_back()
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#machine")).to_have_value("t4")

    visit.open(link.split("#")[1])
    is_as_it_was_left()
    page.goto("about:blank")
    page.go_back()
    is_as_it_was_left()
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("test="))


def test_a_sick_machine_is_named_can_be_left_out_and_hides_nothing(visit: Visit) -> None:
    visit.open()
    page, remark = visit.page, visit.page.locator(".sickness")
    expect(remark).to_contain_text(f"Sick machine a100: {BROKEN}")
    visit.screenshot("five")
    expect(visit.view("Failed 3")).to_be_visible()
    visit.view("Ran nowhere 4").click()
    visit.lists("too_slow", *NOWHERE)
    expect(visit.row(NOWHERE[0]).locator(".why")).to_contain_text("needs gpu.sm >= 10.0")
    visit.view("All").click()
    expect(visit.row("graphs::fixed").locator(".why")).to_contain_text("passed unexpectedly on l4")

    expect(visit.view("Needs action")).to_have_text("Needs action 260")
    remark.get_by_role("button", name="Leave out").click()
    expect(visit.view("Needs action")).to_have_text("Needs action 244")
    page.reload()
    expect(page.locator("#matrix .machine")).to_have_text(["gh200", "h100", "l4", "t4"])
    expect(page.locator("#verdict")).to_have_text("Red")
    remark.get_by_role("button", name="Put back").click()
    expect(page.locator("#matrix .machine")).to_have_count(5)

    visit.tab("Machines").click()
    page.get_by_label("Show t4").click()
    visit.screenshot("machines")
    visit.tab("Tests").click()
    expect(page.locator("#matrix .machine")).to_have_text(["a100", "gh200", "h100", "l4"])


def test_a_problem_is_shown_with_its_fix(visit: Visit) -> None:
    visit.open()
    said = "Problem: t4: a worker crashed as it exited Mark its tests `isolated`"
    expect(visit.page.locator(".problem")).to_have_text([said])


def test_the_worst_come_first_and_each_kind_has_a_view(visit: Visit) -> None:
    visit.open()
    failures = [LONG_NAME, "scan::sums", "zip::wraps"]
    visit.begins_with(*failures, "graphs::fixed", "case_010")
    expect(visit.row("scan::sums").locator(".why")).to_contain_text("left: 499500 · right: 499499")
    fill = "it => getComputedStyle(it).backgroundColor"
    marks = [visit.page.locator(f"#matrix .{tone}").first for tone in ("bad", "lost", "sick")]
    assert len({mark.evaluate(fill) for mark in marks}) == 3
    visit.view("Failed 3").click()
    visit.lists(*failures)
    visit.view("Passed unexpectedly").click()
    visit.lists("graphs::fixed")
    visit.view("No result").click()
    expect(visit.range).to_have_text("1 to 100 of 240 tests")


def test_a_search_finds_a_status(visit: Visit) -> None:
    visit.open("view=all")
    for query, found in [
        ("status:failed", [LONG_NAME, "scan::sums", "zip::wraps"]),
        ("unexpectedly", ["graphs::fixed"]),
        ("status:fail !zip !matmul", ["scan::sums"]),
        ('status:missing "CASE_24" 9', ["case_249"]),
        ('"step 299 on l4"', ["zip::wraps"]),
        ("status:xfail", ["graphs::fixed", "graphs::known"]),
    ]:
        visit.page.fill("#search", query)
        visit.lists(*found)


def test_a_cell_opens_its_machines_result_under_a_heading_that_stays(visit: Visit) -> None:
    visit.open()
    page, result = visit.page, visit.page.locator("#one-result")
    visit.row("zip::wraps").get_by_label("failed on l4").click()
    expect(result).to_contain_text("step 299 on l4")
    expect(result).not_to_contain_text("on h100")
    visit.screenshot("result")
    page.locator("#every-result").get_by_role("link", name="t4").scroll_into_view_if_needed()
    expect(page.locator("#test-name")).to_be_in_viewport(ratio=1)
    expect(page.locator("#test-machine")).to_be_in_viewport(ratio=1)
    expect(page.locator("#test-machine option:checked")).to_have_text("failed on l4")
    page.locator("#every-result").get_by_role("link", name="h100").click()
    expect(result).to_contain_text("step 0 on h100")
    page.click("#close")
    visit.row("zip::wraps").get_by_label("passed on t4").click()
    expect(page.locator("#test-machine option:checked")).to_have_text("passed on t4")


def test_a_bug_lists_all_its_tests_and_filters_by_them(visit: Visit) -> None:
    visit.open("tab=bugs")
    named = ["graphs::known", "graphs::mostly_fine", "graphs::too_slow"]
    line = visit.page.locator("#bugs tr", has_text="BENCH-2")
    expect(line.get_by_text("BENCH-2")).to_have_attribute("href", "https://bugs.test/2")
    line.get_by_text("3 tests").click()
    expect(line.locator("li")).to_contain_text(named)
    visit.screenshot("bugs")
    line.get_by_text("Filter by it").click()
    visit.lists("graphs::known", "graphs::too_slow", "graphs::mostly_fine")
    visit.row("graphs::known").get_by_text("BENCH-1").click()
    visit.lists("graphs::fixed", "graphs::known")
    visit.page.get_by_role("button", name="Bug BENCH-1").click()
    expect(visit.range).to_have_text("1 to 100 of 260 tests")


def test_tests_sort_by_time_memory_and_launches(visit: Visit) -> None:
    visit.open("view=all")
    for order, first, shown in [
        ("Slowest first", "case_200", ["42 s", "1 MiB", "1"]),
        ("Most memory first", "case_008", ["2 ms", "3 GiB", "2"]),
        ("Most launches first", "case_007", ["2 ms", "1 MiB", "9,000"]),
    ]:
        visit.page.select_option("#sort", label=order)
        visit.begins_with(first)
        expect(visit.rows.first.locator(".measure")).to_have_text(shown)
    # A count of zero comes after all other counts, and before the tests that have none.
    visit.open("view=all&sort=launches&page=3")
    expect(visit.rows.nth(49).locator(".measure")).to_have_text(["2 ms", "0 B", "0"])
    expect(visit.rows.nth(50).locator(".measure").last).to_have_text("")
    visit.page.locator("#matrix thead").get_by_text("Time").click()
    visit.begins_with("case_200")
    visit.rows.first.get_by_role("link", name="42 s").click()
    expect(visit.page.locator("#test-machine")).to_have_value("l4")


def test_the_tests_that_did_no_work_are_listed(visit: Visit) -> None:
    visit.open()
    topics = visit.page.locator("#topics")
    topics.get_by_text("Passed with no work on the device").click()
    topics.get_by_text("1 test: no kernel was launched").click()
    topics.get_by_role("link", name="case_009").click()
    expect(visit.page.locator("#test-name")).to_contain_text("case_009")


def test_the_keyboard_reaches_everything_in_a_few_keys(visit: Visit) -> None:
    visit.open()
    page, press = visit.page, visit.page.keyboard.press
    press("n")
    expect(visit.range).to_have_text("101 to 200 of 260 tests")
    press("p")
    expect(visit.range).to_have_text("1 to 100 of 260 tests")
    press("/")
    expect(page.locator("#search")).to_be_focused()
    for _ in range(4):
        press("Tab")
    expect(visit.rows.first.locator(".name")).to_be_focused()
    press("Tab")
    expect(page.locator("#next")).to_be_focused()

    for key in ["Shift+Tab", "ArrowDown", "ArrowDown", *["ArrowRight"] * 4, "Enter"]:
        press(key)
    expect(page.locator("#test-machine option:checked")).to_have_text("failed on l4")
    press("Space")
    page.wait_for_function("() => document.getElementById('test-result').scrollTop > 100")
    expect(page.locator("#test-name")).to_contain_text("zip::wraps")
    press("p")
    expect(page.locator("#test-name")).to_contain_text("scan::sums")
    press("Escape")
    expect(visit.row("scan::sums").locator(".name")).to_be_focused()


def test_counts_are_labelled_and_an_empty_table_says_so(visit: Visit) -> None:
    visit.open()
    page = visit.page
    totals = "260 tests on 5 machines, with 1,300 results: 4 failed, 1 passed unexpectedly, 240 "
    expect(page.locator("#totals")).to_contain_text(totals)
    expect(page.get_by_role("radiogroup", name="Tests")).to_contain_text("Failed 3")
    page.fill("#search", "no such text")
    expect(page.locator("#matrix tbody")).to_have_text("No test matches. Clear the filters")
    visit.open("view=failed&q=blackwell")
    page.locator("#matrix").get_by_text("Show the 3 tests in other views").click()
    visit.lists(*NOWHERE)


def test_names_are_readable_on_a_phone(visit: Visit) -> None:
    visit.resize(390, 800)
    visit.open()
    visit.fits(".name", "#matrix tbody th")
    expect(visit.row(LONG_NAME).locator(".brief")).to_be_visible()
    assert visit.page.locator("#sort").evaluate("it => it.offsetWidth") > 150
    visit.screenshot("five-narrow")
    visit.row(LONG_NAME).click()
    visit.fits("#test-name", "#test-heading")
    visit.screenshot("result-narrow")
    for tab in ("bugs", "machines", "runs"):
        visit.open(f"tab={tab}")
        visit.fits(f"#{tab}")


def test_no_status_is_told_by_colour_alone(visit: Visit) -> None:
    visit.open()
    symbols = visit.page.evaluate("statuses.map((status) => status.symbol)")
    assert None not in symbols and len(set(symbols)) == len(symbols), symbols
    in_no_view = "statuses.filter((it) => it.red && !VIEWS.slice(1, 6).some((v) => v.set & it.bit))"
    assert visit.page.evaluate(in_no_view) == []
    background = "getComputedStyle(document.body).backgroundColor"
    light = visit.page.evaluate(background)
    visit.page.emulate_media(color_scheme="dark")
    assert visit.page.evaluate(background) != light
