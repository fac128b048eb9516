"""Talks to a server on a district's behalf."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from rich.console import Console
from rich.progress import Progress

from screenline.errors import Refused, Unavailable

TRIES = 4


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token, self.console = url.rstrip("/"), token.strip(), Console(stderr=True)
        self._http = httpx.Client(timeout=httpx.Timeout(10, read=900, write=900))

    def ask(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        with self._request(method, path, **options) as response:
            if response.headers.get("content-type") != "application/json":
                raise Refused(f"what answers at {self.url} is not screenline")
            response.read()
            return response.json()

    def wait_for(self, upload: dict[str, Any]) -> dict[str, Any]:
        with Progress(console=self.console, transient=True, disable=not self.console.is_terminal) as progress:
            task = progress.add_task("Scoring", total=upload["received"])
            while upload["state"] == "running":
                upload = self.ask("GET", f"/v1/uploads/{upload['id']}?wait=1")
                progress.update(task, completed=upload["received"] - upload["counts"].get("waiting", 0))
        return upload

    def download(self, path: str, target: Path) -> None:
        """A download that is cut off leaves no file that could pass for the whole."""
        partial = target.with_name(f"{target.name}.part")
        try:
            with self._request("GET", path) as response, partial.open("wb") as file:
                file.writelines(response.iter_bytes())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """Every request is safe to repeat, so it is repeated when the server asks for that."""
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            for left in reversed(range(TRIES)):
                with self._http.stream(method, self.url + path, headers=headers, **options) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                if not left or not (pause := response.headers.get("retry-after", "")).isdecimal():
                    raise Refused(_detail(response))
                time.sleep(int(pause))
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable(f"no answer from {self.url} ({error}); sending again is safe") from None


def _detail(response: httpx.Response) -> str:
    if response.headers.get("content-type") == "application/problem+json":
        return response.json()["detail"]
    return f"{response.url.host} answered {response.status_code} {response.reason_phrase}"
