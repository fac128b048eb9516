"""A visitor of the pages with no browser: cookies and forms, and no script."""

import re

import httpx


class Visitor(httpx.Client):
    def __init__(self, system, token=None):
        super().__init__(base_url=system.url, headers={"Accept": "text/html"}, timeout=300)
        self.csrf = ""
        if token:
            assert self.post("/sign-in", data={"token": token}).status_code == 303
            (self.csrf,) = set(values(self.get("/uploads"), "csrf"))

    def form(self, path, files=None, **fields):
        return self.post(path, data=fields | {"csrf": self.csrf}, files=files, follow_redirects=True)


def values(page, name):
    """What the page's fields of this name hold."""
    return re.findall(rf'name="{name}" value="([^"]*)"', page.text)
