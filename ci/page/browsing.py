"""Writes the HTML report, and opens it in a browser."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Dialog, Locator, Request, expect, sync_playwright


@contextmanager
def chromium() -> Iterator[Browser]:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program:
        sys.exit("error: there is no chromium on the PATH: install it, or name it in $CHROMIUM")
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=program)


def write_page(gpugate: Path, records: Path, page: Path, cwd: Path) -> None:
    command = [gpugate.resolve(), Path("report"), records.resolve(), Path("--html"), page]
    status = subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL).returncode
    if status not in (0, 1):
        sys.exit(f"error: `gpugate report` exited with {status}")


class Visit:
    """A browser tab for one report. The page must not err, alert or fetch anything."""

    def __init__(self, browser: Browser, file: Path, screenshots: Path | None = None) -> None:
        self.address, self.screenshots = file.as_uri(), screenshots
        self.page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        self.mishaps: list[str] = []
        self.page.on("pageerror", lambda error: self.mishaps.append(str(error.stack)))
        self.page.on("console", lambda message: self.mishaps.append(message.text))
        self.page.on("dialog", self._on_dialog)
        self.page.on("request", self._on_request)
        self.rows = self.page.locator("#matrix tbody tr[id]")
        self.range = self.page.locator("#range")
        self.dialog = self.page.locator("dialog")

    def __enter__(self) -> "Visit":
        return self

    def __exit__(self, *_: object) -> None:
        self.page.close()
        assert not self.mishaps, self.mishaps

    def _on_dialog(self, dialog: Dialog) -> None:
        self.mishaps.append(dialog.message)
        dialog.dismiss()

    def _on_request(self, request: Request) -> None:
        if request.url.split("#")[0] != self.address:
            self.mishaps.append(request.url)

    def open(self, view: str = "") -> None:
        """Loads the page afresh, as someone does who was sent a link with `view` after its #."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.address}#{view}" if view else self.address)

    def resize(self, width: int, height: int) -> None:
        self.page.set_viewport_size({"width": width, "height": height})

    def view(self, title: str) -> Locator:
        return self.page.locator("#views label", has_text=title)

    def tab(self, title: str) -> Locator:
        return self.page.locator("#tabs a", has_text=title)

    def row(self, name: str) -> Locator:
        return self.rows.filter(has=self.page.locator(".name", has_text=name))

    def lists(self, *names: str) -> None:
        """Asserts that the table has these tests, in this order, and no others."""
        expect(self.rows).to_have_count(len(names))
        self.begins_with(*names)

    def begins_with(self, *names: str) -> None:
        for index, name in enumerate(names):
            expect(self.rows.nth(index).locator(".name")).to_contain_text(name)

    def fits(self, *selectors: str) -> None:
        """Asserts that the page does not scroll sideways, and nothing of these is cut off."""
        is_cut = """it => it.scrollWidth > it.clientWidth + 1
            || it.scrollHeight > it.clientHeight + 1
            || it.getBoundingClientRect().right > innerWidth"""
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        for selector in selectors:
            expect(self.page.locator(selector).first).to_be_visible()
            script = f"all => all.filter({is_cut}).map(it => it.textContent)"
            cut = self.page.locator(selector).evaluate_all(script)
            assert not cut, cut

    def screenshot(self, name: str) -> None:
        """Saves the window in light and in dark, if screenshots were asked for."""
        if self.screenshots:
            self.page.emulate_media(color_scheme="dark")
            self.page.screenshot(path=self.screenshots / f"{name}-dark.png")
            self.page.emulate_media(color_scheme="light")
            self.page.screenshot(path=self.screenshots / f"{name}-light.png")
