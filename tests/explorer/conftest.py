"""A real browser, in which any console message or request fails the test."""

import importlib
import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest


@pytest.fixture(scope="module")
def browser():
    """Chromium or Chrome from the PATH, or Playwright's own. FASTVEC_BROWSER names another, which must work."""
    if named := os.environ.get("FASTVEC_BROWSER"):
        playwright = importlib.import_module("playwright.sync_api")
    else:
        playwright = pytest.importorskip("playwright.sync_api", reason="the explorer's browser tests need playwright")
    with playwright.sync_playwright() as driver:
        usual = ["google-chrome", "chromium", "chromium-browser", driver.chromium.executable_path]
        path = named or next(filter(None, map(shutil.which, usual)), None)
        if not path:
            pytest.skip("no browser for the explorer's tests; install Chromium, or set FASTVEC_BROWSER to its path")
        path = shutil.which(path) or path
        if "firefox" in Path(path).name:  # This channel drives an ordinary Firefox, through WebDriver BiDi.
            preferences = {"ui.prefersReducedMotion": 1}
            yield driver.firefox.launch(executable_path=path, channel="moz-firefox", firefox_user_prefs=preferences)
        else:
            yield driver.chromium.launch(executable_path=path)


class Reader:
    """Someone with a page open."""

    def __init__(self, tab):
        self.tab = tab

    def open(self, path, **address):
        self.tab.goto("about:blank")
        self.tab.goto(f"{path.as_uri()}#{urlencode(address, doseq=True)}")
        self.tab.wait_for_selector("h1")
        self.settle()

    def settle(self):
        self.tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def go(self, **address):
        self.tab.evaluate("hash => { location.hash = hash }", urlencode(address, doseq=True))
        self.settle()

    def ask(self, text, box="#question"):
        self.tab.fill(box, text)
        self.tab.keyboard.press("Enter")
        self.settle()

    def click(self, selector):
        self.tab.locator(selector).first.click()
        self.settle()

    def press(self, key):
        self.tab.keyboard.press(key)
        self.settle()

    def back(self):
        self.tab.evaluate("new Promise(done => { addEventListener('hashchange', () => done()); history.back() })")
        self.settle()

    def use_phone(self):
        self.tab.set_viewport_size({"width": 390, "height": 800})

    def boxes(self, selector):
        """Where on the screen each match is."""
        return self.tab.locator(selector).evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")

    def texts(self, selector):
        return self.tab.locator(selector).all_text_contents()

    def words(self, card):
        return self.texts(f"{card} td:first-child .word")

    def numbers(self, selector):
        return [float(text.replace("−", "-").replace(",", "").strip("<>%")) for text in self.texts(selector)]

    def labels(self):
        """Each word on the map, with its left, top, right and bottom."""
        script = """links => links.map(link => {
            const box = link.getBoundingClientRect();
            return [link.textContent, [box.left, box.top + scrollY, box.right, box.bottom + scrollY]];
        })"""
        return dict(self.tab.locator(".labels a").evaluate_all(script))


@pytest.fixture
def reader(browser):
    # Tests measure maps at once, so their words must not glide. Firefox has that setting from its launch.
    motion = {} if browser.browser_type.name == "firefox" else {"reduced_motion": "reduce"}
    tab, problems = browser.new_page(viewport={"width": 1200, "height": 900}, **motion), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda problem: problems.append(problem))
    tab.on("request", lambda request: request.url.split("#")[0].endswith("page.html") or problems.append(request))
    yield Reader(tab)
    tab.close()
    assert problems == []
