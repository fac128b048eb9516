"""The embedded server beside BentoML, and the command beside a script, with the same model on both sides."""

import http.client
import itertools
import json
import os
import pickle
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measure import Sample, Target, timed
from benchmarks.rows import distinct_rows
from screenline.models.bundle import save
from screenline.models.manifest import Manifest
from screenline.models.model import Model
from screenline.studies.loading import load_study
from screenline.training.export import export
from screenline.training.labelled import labelled, read_records
from screenline.training.recipe import Recipe
from tests.conftest import DATA
from tests.system import VITALS, WELL, District, Embedded, answers, eventually, free_port, run

PEERS = Path(__file__).parents[1] / ".peers" / "bin"
PROGRAMS = Path(__file__).with_name("peers")
CLIENTS = 16
SEEDS = itertools.count(1)


def targets(quick: bool) -> Iterator[Target]:
    runs, bulk = (1, 100_000) if quick else (3, 1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        forest = _fit(RandomForestClassifier(200, random_state=0), Path(scratch, "forest"))
        tree = _fit(
            DecisionTreeClassifier(criterion="entropy", ccp_alpha=0.002, random_state=0),
            Path(scratch, "tree"),
        )
        for name, model, part, times in (
            ("200-tree forest", forest, 8_000, 15),
            ("single tree", tree, bulk // 5, 2),
        ):
            ours = Sample(tuple(_our_bulk(model, bulk) for _ in range(runs)), "rows/s")
            with _bentoml(model) as port:
                theirs = Sample(tuple(_their_bulk(port, part) for _ in range(runs)), "rows/s")
            yield Target(
                f"Upload to stored flag, embedded, {bulk:,} records, {name}",
                ours,
                "BentoML with shap",
                theirs,
                times,
            )
        yield from _one_at_a_time(forest, 1 if quick else 5, 1_000 if quick else 2_000)
        yield _command(forest, runs, bulk)


def _fit(estimator: Any, folder: Path) -> Path:
    """A folder with the model as our bundle and as the peer's pickle."""
    study, outcome = load_study(VITALS), "maternal_risk"
    data = labelled(study, outcome, read_records(study, DATA / f"{VITALS}.csv"), Recipe(inputs=tuple(WELL)))
    head, arrays = export(estimator.fit(data.x, data.y), data.inputs, data.x)
    manifest = Manifest(
        study=VITALS, outcome=outcome, origin="trained", inputs=data.inputs, high=head, high_from=0.5
    )
    save(Model(manifest, {"high": arrays}), folder)
    (folder / "model.pickle").write_bytes(pickle.dumps(estimator))
    return folder


def _rows(count: int) -> pd.DataFrame:
    return distinct_rows(VITALS, count, next(SEEDS))


@contextmanager
def _screenline(model: Path) -> Iterator[Embedded]:
    with tempfile.TemporaryDirectory() as scratch, Embedded(Path(scratch, "home")) as server:
        server.run("models", "promote", VITALS, server.run("models", "add", model).stdout.strip())
        server.district().upload(_rows(2_000).to_csv(index=False).encode())
        yield server


@contextmanager
def _bentoml(model: Path) -> Iterator[int]:
    port = free_port()
    env = os.environ | {
        "MODEL": str(model / "model.pickle"),
        "BENTOML_HOME": str(model),
        "BENTOML_DO_NOT_TRACK": "true",
    }
    command = [PEERS / "bentoml", "serve", "service:Explainer", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        command, cwd=PROGRAMS, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as peer:
        try:
            eventually(lambda: answers(f"http://127.0.0.1:{port}/readyz"), 120)
            _their_bulk(port, 2_000)
            yield port
        finally:
            peer.terminate()


def _our_bulk(model: Path, count: int) -> float:
    file = _rows(count).to_csv(index=False).encode()
    with _screenline(model) as server:
        district, start = server.district(), time.perf_counter()
        upload = district.upload(file)
        rate = count / (time.perf_counter() - start)
    assert upload["counts"]["scored"] == count
    return rate


def _their_bulk(port: int, count: int) -> float:
    """Forty requests from several clients, which keeps each of its workers busy."""
    rows, size = _rows(count).iloc[:, 1:].to_numpy().tolist(), count // 40
    bodies = [json.dumps({"rows": rows[start : start + size]}) for start in range(0, count, size)]
    return size * _rate(port, bodies, 8, lambda connection, body: _ask(connection, "POST", "/plain", body))


def _one_at_a_time(model: Path, runs: int, count: int) -> Iterator[Target]:
    """The sides take turns, so that a slow spell of the machine falls on all alike."""
    rates: dict[str, list[float]] = {"ours": [], "/plain": [], "/batched": []}
    with _screenline(model) as server, _bentoml(model) as port:
        district = server.district()
        for _ in range(runs + 1):
            rates["ours"].append(_our_requests(server, district, count))
            # Its sums catch up now, and not during the peer's turn.
            district.get(f"/v1/reports/{time.strftime('%Y-%m')}").raise_for_status()
            for route in ("/plain", "/batched"):
                rates[route].append(_their_requests(port, route, count // 2))
    ours, plain, batched = (Sample(tuple(each[1:]), "requests/s") for each in rates.values())
    work = f"One record a request, {CLIENTS} clients, with its result in the answer"
    yield Target(work, ours, "BentoML with shap", plain, at_least=4)
    yield Target(work, ours, "the same, with adaptive batching", batched, at_least=2.5)


def _our_requests(server: Embedded, district: District, count: int) -> float:
    token = {"Authorization": f"Bearer {district.token}"}

    def send_and_wait(connection: http.client.HTTPConnection, body: str) -> None:
        path = f"/v1/studies/{VITALS}/uploads?wait=60&include=results"
        upload = json.loads(_ask(connection, "POST", path, body, token))
        assert [result["status"] for result in upload["results"]] == ["scored"]

    bodies = [json.dumps([row]) for row in _rows(count).to_dict("records")]
    return _rate(server.port, bodies, CLIENTS, send_and_wait)


def _their_requests(port: int, route: str, count: int) -> float:
    bodies = [json.dumps({"rows": [row]}) for row in _rows(count).iloc[:, 1:].to_numpy().tolist()]
    return _rate(port, bodies, CLIENTS, lambda connection, body: _ask(connection, "POST", route, body))


def _command(model: Path, runs: int, count: int) -> Target:
    whole, part, out = (model / name for name in ("whole.csv", "part.csv", "out.csv"))
    rows = _rows(count)
    rows.to_csv(whole, index=False)
    rows.head(4_000).to_csv(part, index=False)
    ours = timed(lambda: run("score", VITALS, whole, "--model", model, "-o", out), runs, warm=False).rate(
        count
    )
    script = [PEERS / "python", PROGRAMS / "script.py", model / "model.pickle", part, out]
    theirs = Sample(tuple(float(subprocess.check_output(script)) for _ in range(runs))).rate(4_000)
    return Target(
        f"`screenline score`, {count:,} rows, CSV to CSV", ours, "pandas, scikit-learn and shap", theirs, 20
    )


def _rate(port: int, bodies: Sequence[str], clients: int, send: Callable[[Any, str], object]) -> float:
    """Bodies a second. Each client keeps one connection, and sends its next body when it has its answer."""
    waiting = iter(bodies)

    def client(_: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for body in waiting:
            send(connection, body)

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return len(bodies) / (time.perf_counter() - start)


def _ask(connection: Any, method: str, path: str, body: str | None, headers: dict | None = None) -> bytes:
    connection.request(
        method, path, body and body.encode(), {"Content-Type": "application/json"} | (headers or {})
    )
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer
