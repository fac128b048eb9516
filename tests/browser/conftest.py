import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.system import Embedded


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with Embedded(tmp_path_factory.mktemp("browser") / "home", demo=True) as system:
        yield system


@pytest.fixture(scope="module")
def browser():
    """The Chromium on the PATH, or else the one that `playwright install chromium` fetched."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def district(system):
    return system.district()


@pytest.fixture
def page(request, browser, system):
    """Fails its test if a page asks any other address for anything, breaks its policy or has a faulty script."""
    faults = []
    with browser.new_context(base_url=system.url, **getattr(request, "param", {})) as context:
        page = context.new_page()
        page.on("request", lambda sent: sent.url.startswith((system.url, "data:")) or faults.append(sent.url))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []
