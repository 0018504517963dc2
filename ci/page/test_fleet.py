"""20,000 tests on 30 machines, with a shard missing."""

from pathlib import Path

import fleet
from browsing import Visit
from playwright.sync_api import expect


def write_records(folder: Path) -> None:
    fleet.write_fleet(folder, 20_000, red=True)
    (folder / "gb10-01-1.jsonl").unlink()


def test_failures_are_not_lost_among_missing_results(visit: Visit) -> None:
    visit.open()
    page = visit.page
    expect(page.locator(".problem")).to_have_text("Problem: gb10-01: missing shard 2/3")
    expect(page.locator("#totals")).to_contain_text("20,000 tests on 30 machines, with 600,000 ")
    expect(visit.rows.filter(has_text="wrong sum")).to_have_count(20)
    expect(visit.rows.nth(19)).to_contain_text("wrong sum")
    visit.screenshot("fleet")
    visit.row("case_01000").click()
    for text in ("failed on a100-mig-00", "wrong sum in case 1000", "launching the kernel"):
        expect(visit.dialog).to_contain_text(text)
    page.keyboard.press("Escape")

    visit.view("Ran nowhere").click()
    expect(visit.range).to_have_text("1 to 100 of 200 tests")
    visit.view("All").click()
    page.select_option("#sort", "name")
    page.click("#next")
    expect(visit.range).to_have_text("101 to 200 of 20,000 tests")
    visit.begins_with("case_00100")
    page.fill("#search", "CASE_19999")
    visit.lists("case_19999")
    page.fill("#search", fleet.FIXTURE_BUG)
    expect(visit.range).to_have_text("1 to 100 of 400 tests")
    page.select_option("#machine", "a100-mig-00")
    expect(page.locator("#matrix .machine")).to_have_count(1)
    expect(visit.range).to_have_text("1 to 100 of 300 tests")
    visit.tab("Bugs").click()
    page.locator("#bugs").get_by_text("400 tests").click()
    expect(page.locator("#bugs li")).to_have_count(400)


def test_reasons_are_readable_beside_30_machines(visit: Visit) -> None:
    visit.open("view=skipped")
    expect(visit.page.locator("#matrix .machine")).to_have_count(fleet.MACHINES)
    visit.fits("#matrix .why", "#matrix tbody th", ".machine span")
    assert visit.rows.first.locator(".why").evaluate("it => it.offsetWidth") > 500
    visit.rows.last.scroll_into_view_if_needed()
    expect(visit.page.locator("#matrix .machine").last).to_be_in_viewport(ratio=1)
    visit.resize(390, 800)
    visit.fits("#matrix .why", "#matrix tbody th")
    visit.screenshot("fleet-narrow")
