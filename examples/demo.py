"""Scores the example files, then leaves a server running with their flags on its worklist.

Every record here is synthetic. Each run starts afresh in `.demo/`; `--stop` only ends the server.
"""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

EXAMPLES = Path(__file__).parent
FILES = sorted((EXAMPLES / "uploads").glob("*.csv"))
HOME = Path(".demo").absolute()
COMMAND = Path(sys.executable).with_name("screenline")
# The demo must never reach the database that this shell's settings may name.
ENV = {name: value for name, value in os.environ.items() if not name.upper().startswith("SCREENLINE_")}
ENV["SCREENLINE_HOME"] = str(HOME)

VITALS = ("age", "systolic_bp", "diastolic_bp", "blood_sugar", "body_temp", "heart_rate")
VISITS = [  # Whose, how many days ago, and her vital signs.
    ("synthetic-A", 56, (34, 118, 76, 6.8, 36.7, 76)),
    ("synthetic-A", 21, (34, 142, 92, 7.4, 36.8, 82)),
    ("synthetic-B", 2, (29, 126, 82, 12.4, 36.9, 86)),
    ("synthetic-C", 1, (22, 104, 66, 6.1, 38.6, 98)),
    ("synthetic-A", 0, (34, 160, 100, 7.9, 36.8, 88)),
]


def main() -> None:
    stop()
    if "--stop" in sys.argv:
        return
    for file in FILES:
        print(f"\n$ screenline score {file.stem} {os.path.relpath(file)} --demo", flush=True)
        subprocess.run([COMMAND, "score", file.stem, file, "--demo"], env=ENV, check=True)

    shutil.rmtree(HOME, ignore_errors=True)
    create = [COMMAND, "tokens", "create", "--district", "demo", "--role", "admin"]
    token = subprocess.check_output(create, env=ENV, text=True).strip()
    url = start()
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False
    ) as client:
        for file in FILES:
            upload(client, file.stem, content=file.read_bytes())
        upload(
            client, "maternal-vitals", json=[record(number, *visit) for number, visit in enumerate(VISITS, 1)]
        )
    print("\nA server with these flags is now running. To end it: make demo-stop")
    print(f"Worklist: {url}/worklist\nToken:    {token}")


def record(number: int, person: str, days_ago: int, vitals: tuple[float, ...]) -> dict[str, object]:
    day = datetime.now(UTC).date() - timedelta(days_ago)
    keys = {"record_id": f"visit-{number}", "subject_id": person, "observed_at": day.isoformat()}
    return keys | dict(zip(VITALS, vitals, strict=True))


def upload(client: httpx.Client, study: str, **body: object) -> None:
    progress = client.post(f"/v1/studies/{study}/uploads", **body).raise_for_status().json()
    while progress["state"] == "running":
        progress = client.get(f"/v1/uploads/{progress['id']}?wait=60").raise_for_status().json()


def start() -> str:
    """The server inherits a lock on the file with its id, so that `stop` never ends a process that is not it."""
    port, log = free_port(8000), HOME / "server.log"
    serve = [COMMAND, "serve", "--demo", "--port", str(port), "--metrics-port", str(free_port(9464))]
    with (HOME / "server.pid").open("w") as held, log.open("w") as output:
        fcntl.flock(held, fcntl.LOCK_EX)
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        server = subprocess.Popen(serve, env=ENV, pass_fds=[held.fileno()], start_new_session=True, **streams)
        held.write(str(server.pid))
    while server.poll() is None:
        if "Serving on" in log.read_text():
            return f"http://127.0.0.1:{port}"
        time.sleep(0.1)
    sys.exit(f"The server did not start:\n{log.read_text()}")


def stop() -> None:
    with suppress(FileNotFoundError), (HOME / "server.pid").open() as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.kill(int(held.read()), signal.SIGTERM)
            fcntl.flock(held, fcntl.LOCK_EX)
            print("Ended the demo's server.")


def free_port(wished: int) -> int:
    try:
        listener = socket.create_server(("127.0.0.1", wished))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return listener.getsockname()[1]


if __name__ == "__main__":
    main()
