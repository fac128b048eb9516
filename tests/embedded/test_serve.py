import json
import os
import re
import socket
import stat
import threading

import httpx
import pytest

from screenline.studies.loading import SHIPPED
from tests.pipeline_suite import EXAMPLES, PipelineSuite
from tests.system import SEVERE, VITALS, WELL, District, Embedded, run


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with Embedded(tmp_path_factory.mktemp("embedded") / "home") as running:
        yield running


class TestEmbedded(PipelineSuite):
    pass


def stored_bytes(system):
    return b"".join(path.read_bytes() for path in [*system.home.iterdir(), system.log])


def test_the_first_token_is_printed_once_and_an_accepted_upload_survives_a_kill(tmp_path):
    server = Embedded(tmp_path / "home")
    with server:
        [token] = re.findall(r"sl_\S+", server.log.read_text())
        district = District(server, "default", token)
        accepted = district.submit([SEVERE | {"age": 20 + n / 10_000} for n in range(60_000)]).json()
        server.process.kill()
    assert accepted["state"] == "running"
    with server:
        assert district.ended(accepted["id"])["flags"]["urgent"] == 60_000
    assert server.process.returncode == 0
    assert re.findall(r"sl_\S+", server.log.read_text()) == [token]
    assert token.encode() not in b"".join(path.read_bytes() for path in server.home.iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) for path in server.home.iterdir()} == {0o600}


def test_names_in_exports_reach_no_table_log_or_result(system, exports):
    district, given_back = system.district(), b""
    for name in (
        "redcap-raw.csv",
        "redcap-labels.csv",
        "odk-central.csv",
        "kobo.xlsx",
        "dhis2-events.json",
        "fhir-bundle.json",
    ):
        files = {"file": (exports / name).read_bytes()}
        if (mapping := EXAMPLES / "mappings" / f"{name.partition('.')[0]}.toml").exists():
            files["mapping"] = (mapping.name, mapping.read_bytes())
        upload = district.ended(district.post(f"/v1/studies/{VITALS}/uploads", files=files).json()["id"])
        assert upload["received"] == 8
        given_back += b"".join(
            district.get(f"/v1/uploads/{upload['id']}{path}").content
            for path in ("", "/results", "/problems")
        )
    everything = stored_bytes(system) + given_back
    assert [name for name in (b"Quorrin", b"Ilsabet", b"Tolundi", b"Vashuko") if name in everything] == []


def test_an_erased_record_leaves_no_trace_on_disk(system):
    district = system.district()
    district.upload([SEVERE | {"record_id": "visit-zq81", "subject_id": "person-zq81"}])
    assert b"zq81" in stored_bytes(system)
    district.delete("/v1/subjects/person-zq81").raise_for_status()
    assert b"zq81" not in stored_bytes(system)


def test_requests_past_a_limit_are_refused(tmp_path):
    with Embedded(tmp_path / "home", max_upload_bytes=1000, requests_per_minute=5) as server:
        district = server.district()
        assert district.submit([WELL] * 100).status_code == 413
        streamed = district.post(
            f"/v1/studies/{VITALS}/uploads", content=iter([b"age\n"] + [b"27\n" * 100] * 9)
        )
        assert streamed.status_code == 413
        last = [response for response in (district.get("/v1/flags") for _ in range(12)) if response.is_error][
            -1
        ]
        assert (last.status_code, "retry-after" in last.headers) == (429, True)
        assert server.district().get("/v1/flags").is_success


def test_errors_are_problem_details(system):
    district = system.district()
    responses = [
        httpx.get(f"{system.url}/v1/flags"),
        district.submit([WELL], "none"),
        district.get("/v1/flags?limit=x"),
    ]
    assert [response.json()["status"] for response in responses] == [401, 404, 422]
    assert {response.headers["content-type"] for response in responses} == {"application/problem+json"}


def test_a_misspelt_option_stores_and_erases_nothing(system):
    district = system.district()
    assert "dry_run" in district.submit([SEVERE], dryrun=True).json()["detail"]
    as_a_part = {"files": {"file": json.dumps([SEVERE])}, "data": {"dry_run": "true"}}
    assert district.post(f"/v1/studies/{VITALS}/uploads", **as_a_part).status_code == 422
    district.upload([SEVERE | {"record_id": "a"}])
    assert district.delete(f"/v1/studies/{VITALS}/records/a?date=2026-01-01").status_code == 422
    assert district.get("/v1/flags?study=maternal").status_code == 404
    assert len(district.flags(study=VITALS)) == 1


def test_a_form_with_no_mapping_chosen_has_none(system):
    part = '--x\r\nContent-Disposition: form-data; name="{}"; filename="{}"\r\n\r\n{}\r\n'
    body = part.format("file", "a.json", json.dumps([WELL])) + part.format("mapping", "", "") + "--x--"
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    response = system.district().post(f"/v1/studies/{VITALS}/uploads", content=body, headers=headers)
    assert (response.status_code, response.json()["mapping"]) == (202, None)


def test_a_client_that_hangs_up_is_no_error_of_ours(system):
    district = system.district()
    head = f"POST /v1/studies/{VITALS}/uploads HTTP/1.1\r\nAuthorization: Bearer {district.token}\r\n"
    with socket.create_connection(("127.0.0.1", system.port)) as client:
        client.sendall(f"{head}Host: here\r\nContent-Length: 99\r\n\r\nage".encode())
    district.upload([WELL])
    assert "ClientDisconnect" not in system.log.read_text()


def test_the_command_reads_a_pipe_saves_json_and_never_replaces_its_input(system, tmp_path):
    env = {"SCREENLINE_URL": system.url, "SCREENLINE_TOKEN": system.district().token}
    os.mkfifo(pipe := tmp_path / "pipe")
    old = json.dumps([SEVERE | {"observed_at": "2015-06-30"}])
    threading.Thread(target=pipe.write_text, args=[old], daemon=True).start()
    done = system.run("upload", SHIPPED / f"{VITALS}.toml", pipe, "-o", out := tmp_path / "out.json", env=env)
    assert [row["flag"] for row in json.loads(out.read_text())] == ["urgent"]
    assert "Flags: 1 urgent" in done.stderr and "too old" in done.stderr
    (again := tmp_path / "again.json").write_text(old)
    assert "Nothing was stored twice" in system.run("upload", VITALS, again, env=env).stderr
    assert "Nothing was stored twice" not in done.stderr
    assert "another name" in system.run("upload", VITALS, out, "-o", out, env=env, status=2).stderr


def test_a_damaged_database_and_an_impossible_port_get_a_message(tmp_path):
    (tmp_path / "screenline.db").write_text("not a database" * 9)
    env = {"SCREENLINE_HOME": str(tmp_path)}
    assert "is damaged" in run("batches", "failed", env=env, status=2).stderr
    assert "65535" in run("serve", "--port", 99_999, env=env, status=2).stderr
