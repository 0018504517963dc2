"""Runs that were slow for different reasons."""

from pathlib import Path

from browsing import Visit
from playwright.sync_api import expect
from recording import Run, built_in, failed, moment


def add_worker(
    run: Run, asked: float, wait: float, tests: dict[str, float], end: object, device: int = 0
) -> None:
    """Adds a worker whose context takes 0.4 s, and its tests, which take so many seconds each."""
    # Process ids are used again, once their last holder has ended.
    pid, now = 100 + device, asked + wait + 0.4
    times = {"asked": moment(asked), "started": moment(asked + wait), "ready": moment(now)}
    for name, seconds in tests.items():
        measured = {"asked": moment(asked), "began": moment(now), "worker": pid}
        run.test(name, seconds=seconds, devices=[device], measured=measured)
        now += seconds
    last = {"tests": len(tests), "last_test": list(tests)[-1], "end": end}
    run.add("worker", id=pid, devices=[device], ended=moment(now), **times, **last)


def write_records(folder: Path) -> None:
    churning = Run("churning", built_in("two-gpus"))
    for index in range(40):
        end = {"replaced": {"variable": "RUST_LOG"}} if index < 36 else {"single_use": "isolated"}
        add_worker(churning, index // 2 * 0.5, 0, {f"logs::case_{index:02}": 0.1}, end, index % 2)
    queueing = Run("queueing", built_in("l4"))
    small = {f"small::case_{index:03}": 0.001 for index in range(600)}
    add_worker(queueing, 30, 7, small, "retired")
    busy = Run("busy", built_in("t4"))
    add_worker(busy, 0, 0, {"fft::small": 0.1, "fft::huge": 4.5}, "retired")
    # A plain test has a process of its own, which leaves no record.
    measured = {"asked": moment(1), "began": moment(1)}
    busy.test("parser::on_the_host", failed("no"), seconds=1, devices=[], measured=measured)
    untimed = Run("untimed", built_in("h100"))
    untimed.test("fft::small")
    for run in (churning, queueing, busy, untimed):
        run.write(folder)


def test_the_slowest_run_shows_its_replacements_and_their_cause(visit: Visit) -> None:
    visit.open()
    page = visit.page
    visit.tab("Runs").click()
    expect(page.locator("#runs h2").first).to_have_text("churning: 10 s")
    cause = "36 workers because tests ended with a change to the variable `RUST_LOG`"
    said = f"80% starting workers and their contexts. It started {cause}."
    expect(page.locator("#main-cost")).to_have_text(said)
    expect(page.locator("#timeline .line > b")).to_have_text(["", "GPU 0", "GPU 1"])
    for part, count in [("starting", 40), ("testing", 40), ("replaced", 36), ("waiting", 0)]:
        expect(page.locator(f"#timeline .{part}")).to_have_count(count)
    endings = page.locator("#endings tbody tr")
    expect(endings).to_contain_text([cause, "4 workers for tests that get a process of their own"])
    expect(endings.first.locator("td")).to_contain_text(['keep_env = ["RUST_LOG"]', "7.2 s"])
    visit.screenshot("runs")
    page.locator("#timeline .replaced").nth(1).click()
    expect(page.locator("#test-name")).to_contain_text("logs::case_02")
    expect(page.locator("#one-result")).to_contain_text("Waited 400 ms")


def test_a_wait_is_drawn_to_scale_and_short_tests_together(visit: Visit) -> None:
    visit.open("tab=runs")
    page = visit.page
    page.locator("#every-run").get_by_text("queueing").click()
    page.select_option("#zoom", "4")
    page.reload()
    expect(page.locator("#main-cost")).to_have_text("88% waiting for a device.")
    expect(page.locator("#timeline .testing")).to_have_attribute("title", "600 short tests: 600 ms")
    expect(page.locator("#runs")).to_contain_text("Its timeline starts 30 s later")
    share = "it => it.offsetWidth / it.parentElement.offsetWidth"
    assert abs(page.locator("#timeline .waiting").evaluate(share) - 7 / 8) < 0.01
    assert page.locator("#timeline").evaluate("it => it.scrollWidth > 3.9 * it.clientWidth")


def test_a_slow_test_is_named_and_plain_tests_are_drawn(visit: Visit) -> None:
    visit.resize(390, 800)
    visit.open("tab=runs&run=busy/run-busy")
    page = visit.page
    said = "92% running tests. The slowest took 4.5 s: fft::huge"
    expect(page.locator("#main-cost")).to_have_text(said)
    expect(page.locator("#timeline .line > b")).to_have_text(["", "Host", "GPU 0"])
    visit.fits("#runs")
    visit.screenshot("runs-narrow")
    page.locator("#timeline .bad", has_text="on_the_host").click()
    expect(page.locator("#test-machine option:checked")).to_have_text("failed on busy")


def test_a_run_with_no_times_says_so(visit: Visit) -> None:
    visit.open("tab=runs&run=untimed/run-untimed")
    expect(visit.page.locator("#runs")).to_contain_text("This run recorded no times")
    visit.tab("Tests").click()
    unmeasured = ["Most memory first (not measured)", "Most launches first (not measured)"]
    expect(visit.page.locator("#sort option:disabled")).to_have_text(unmeasured)
