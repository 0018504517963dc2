"""Whatever a test, a machine or a list says stays text, on every part of the page."""

from pathlib import Path

from browsing import Visit
from playwright.sync_api import expect
from recording import Run, built_in, failed, moment

MARKUP = "</script><!--<img src=x onerror=alert(1)>&amp;#a=%zz+é\x1b[31m\0"
SPELT = r"</script><!--<img src=x onerror=alert(1)>&amp;#a=%zz+é\u{1b}[31m\u{0}"


def write_records(folder: Path) -> None:
    machine = built_in("t4")
    machine["devices"][0]["facts"]["gpu.name"] = MARKUP
    run = Run(MARKUP, machine, binary=MARKUP)
    judgement = failed(MARKUP, rule={"file": MARKUP, "line": 1})
    run.test(MARKUP, judgement, output=MARKUP, measured={"began": moment(1), "worker": 1})
    times = {"asked": moment(0), "started": moment(0), "ready": moment(1), "ended": moment(2)}
    end = {"replaced": {"variable": MARKUP}}
    run.add("worker", id=1, devices=[0], tests=1, last_test=MARKUP, end=end, **times)
    run.problem("sick_device", MARKUP, MARKUP)
    run.problem("shared_process_died", f"died: {MARKUP}", MARKUP)
    run.write(folder)


def test_markup_stays_text(visit: Visit) -> None:
    visit.open()
    page = visit.page
    visit.rows.locator(".cell a").click()
    page.reload()
    expect(page.locator("#test-name")).to_have_text(f"{SPELT} {SPELT}")
    parts = ["#totals", ".sickness", ".problem", "#matrix thead", ".name", ".why", "#test-result"]
    for part in parts:
        expect(page.locator(part)).to_contain_text(SPELT)
    page.keyboard.press("Escape")
    for tab, part in [("Runs", "#endings"), ("Machines", "#machines")]:
        visit.tab(tab).click()
        expect(page.locator(part)).to_contain_text(SPELT)
    expect(page.locator("img")).to_have_count(0)


def test_an_address_stays_text(visit: Visit) -> None:
    image = "%3Cimg%20src=x%20onerror=alert(1)%3E"
    fields = ["tab", "view", "q", "machine", "without", "bug", "sort", "page", "binary", "test"]
    for value in (image, "__proto__", "%"):
        visit.open("&".join(f"{field}={value}" for field in fields))
        expect(visit.dialog).to_contain_text("This report has no test of this name")
        expect(visit.page.locator("#matrix")).to_contain_text("No test matches")
        expect(visit.page.locator("img")).to_have_count(0)
