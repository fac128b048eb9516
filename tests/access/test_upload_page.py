"""The upload page as it works with no script."""

import pytest

from tests.access.visitor import Visitor, values
from tests.system import VITALS, Embedded, eventually

HEADER = b"record_id,name,age,systolic_bp,diastolic_bp,blood_sugar,body_temp,heart_rate\n"
FILE = HEADER + b"a,Zubaida,27,170,115,4.8,36.8,76\nb,Zubaida,27,112,72,4.8,36.8,7\n"


@pytest.fixture
def clerk(system, district):
    return Visitor(system, system.district(district.name, "uploader").token)


def check(clerk, file=FILE, kind=VITALS, **fields):
    return clerk.form("/uploads", {"file": ("visits.csv", file)}, kind=kind, **fields)


def test_a_check_stores_nothing_and_another_copy_takes_the_confirmation(system, district, clerk):
    checked = check(clerk)
    assert "Pulse is &#34;7&#34;" in checked.text
    assert "None has been sent yet" in clerk.get("/uploads").text
    with Embedded(system.home) as copy:
        clerk.base_url = copy.url
        sent = check(clerk, checked=values(checked, "checked"))
        done = eventually(lambda: "refresh" not in (page := clerk.get(sent.url)).headers and page)
        assert "Your file is done" in done.text and "Results as" not in done.text
        assert len(clerk.get(f"{sent.url}/problems").text.splitlines()) == 3
    assert [flag["record_id"] for flag in district.flags()] == ["a"]
    assert not any(b"Zubaida" in file.read_bytes() for file in (*system.home.iterdir(), system.log))


def test_only_what_was_checked_is_sent(clerk):
    other = check(clerk, FILE.replace(b"170", b"171"), checked=values(check(clerk), "checked"))
    assert "checked afresh" in other.text and "None has been sent yet" in other.text


@pytest.mark.parametrize(
    ("file", "kind"), [(b"", VITALS), (b"x,y\n1,2\n", VITALS), (FILE, ""), (FILE, "a/\0")]
)
def test_a_file_that_cannot_be_used_gets_its_cause_beside_the_form(clerk, file, kind):
    page = check(clerk, file, kind)
    assert page.is_client_error and "The file cannot be used" in page.text and not values(page, "checked")


def test_a_clerk_can_choose_a_mapping_that_the_admin_saved(system, district, clerk):
    admin = Visitor(system, district.token)
    admin.form(
        "/mappings", {"file": ("ours.toml", b'[columns]\nage = "Q1"\n')}, study=VITALS
    ).raise_for_status()
    assert f'value="{VITALS}/ours"' in clerk.get("/uploads").text
    assert "<dt>Q1</dt>" in check(clerk, FILE.replace(b",age,", b",Q1,"), f"{VITALS}/ours").text
