import csv
import json
import re
from pathlib import Path
from urllib.parse import quote

import openpyxl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from screenline.bootstrap import bootstrap
from screenline.settings import Settings
from tests.store_suite import RAISED, Steps, visit
from tests.system import SEVERE, VITALS, WELL

EXAMPLES = Path(__file__).parents[2] / "examples"
MARKUP = "<img src=x id=injected>\"'><b id=injected>{{7*7}}"
SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 340, "height": 700}}

expect.set_options(timeout=30_000)


def sign_in(page, token):
    page.goto("/")
    page.get_by_label("Your token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, file):
    page.get_by_label("What is in the file?").select_option(VITALS)
    page.get_by_label("Drop the file here").set_input_files(file)


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Record ID", "Name", "Age", "BP", "Blood sugar", "Temp", "Pulse"])
    book.active.append(["A-1", "Invented One", 27, "112/72", 4.8, 36.8, 76])
    book.active.append(["A-2", "Invented Two", 31, "170/115", 5.1, 36.9, 80])
    book.active.append(["A-3", "Invented Three", 24, "142/92", 5.0, 36.7, 78])
    book.active.append(["A-4", "Invented Four", 29, "110/70", 5.0, 36.7, 7])
    book.save(tmp_path / "visits.xlsx")
    return tmp_path / "visits.xlsx"


@pytest.mark.parametrize(
    "page", [{}, {"java_script_enabled": False}], indirect=True, ids=["script", "no script"]
)
def test_from_a_workbook_to_an_override_in_the_audit_trail(page, district, workbook, request):
    sign_in(page, district.token)
    follow(page, "Files")
    choose(page, workbook)
    if "no script" in request.node.name:
        press(page, "Check the file")
        expect(page.get_by_text("Choose it once more")).to_be_visible()
        choose(page, workbook)
    expect(page.get_by_role("heading", name="The file holds 4 records")).to_be_visible()
    assert district.flags() == []
    press(page, "Send 4 records")
    expect(page.get_by_role("heading", name="Your file is done")).to_be_visible()
    for link, ids in (
        ("Results as CSV", ["A-1", "A-2", "A-3", "A-4"]),
        ("Download the problem rows", ["A-2", "A-4"]),
    ):
        with page.expect_download() as download:
            follow(page, link)
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert [row["record_id"] for row in rows] == ids

    follow(page, "Open the worklist")
    page.locator("tbody a").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Record A-2")
    expect(page.get_by_text("Severe hypertension (170/115 mmHg)")).to_be_visible()
    record = page.url
    page.get_by_label("reason for overriding").fill("The cuff was too small: 128/82 with the right one.")
    press(page, "Override")
    expect(page.locator("blockquote")).to_contain_text("The cuff was too small")
    follow(page, "Back to the worklist")
    expect(page.locator("tbody th")).to_have_text(["Record A-3"])

    follow(page, "Audit trail")
    page.get_by_role("row", name="Flag overridden").get_by_role("link").click()
    expect(page).to_have_url(record)


def test_a_dropped_file_is_checked(page, district):
    sign_in(page, district.token)
    page.goto("/uploads")
    page.get_by_label("What is in the file?").select_option(VITALS)
    carry = "text => { const t = new DataTransfer(); t.items.add(new File([text], 'visits.csv')); return t }"
    carried = page.evaluate_handle(carry, f"{','.join(WELL)}\n{','.join(map(str, WELL.values()))}\n")
    page.dispatch_event(".drop", "drop", {"dataTransfer": carried})
    expect(page.get_by_role("button", name="Send 1 record")).to_be_visible()


def test_the_keyboard_alone_acknowledges_a_flag(page, district):
    def reach(text):
        for _ in range(25):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {text}")

    district.upload([visit(SEVERE)])
    sign_in(page, district.token)
    reach("Record a")
    page.wait_for_url("**/visits/*")
    reach("Acknowledge")
    page.wait_for_url("**saved*")
    assert district.flags()[0]["state"] == "acknowledged"


def test_a_printed_worklist_has_the_levels_in_words_and_no_controls(page, district):
    district.upload([visit(SEVERE, "a"), visit(RAISED, "b")])
    sign_in(page, district.token)
    page.emulate_media(media="print")
    expect(page.locator("tbody .level")).to_have_text(["Urgent", "Review"], use_inner_text=True)
    expect(page.get_by_text("No score is not low risk")).to_be_visible()
    expect(page.locator(":is(button, input, select, .top nav):visible")).to_have_count(0)


def test_markup_in_an_id_a_cell_a_name_or_a_reason_stays_text(page, district):
    def stays_text():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("#injected").count() == 0

    rows = [visit(SEVERE | {"age": MARKUP}, MARKUP, subject_id=MARKUP)]
    district.upload(rows)
    sign_in(page, district.post("/v1/tokens", json={"role": "admin", "name": MARKUP}).json()["token"])
    stays_text()
    page.get_by_role("searchbox").fill(MARKUP)
    press(page, "Find")
    page.wait_for_url("**/search*")
    stays_text()
    page.locator(".plain a").click()
    page.get_by_label("reason for overriding").fill(MARKUP)
    press(page, "Override")
    expect(page.locator("blockquote")).to_have_text(MARKUP)
    stays_text()
    for path in ("/audit", "/tokens", f"/worklist?study={quote(MARKUP)}"):
        page.goto(path)
        stays_text()
    page.goto("/uploads")
    choose(page, {"name": "visits.json", "mimeType": "application/json", "buffer": json.dumps(rows).encode()})
    expect(page.locator("#check")).to_contain_text(MARKUP)
    stays_text()


def test_every_page_passes_axe_and_fits_a_phone(page, system, district, workbook):
    """Follows every link, so a new page is checked as soon as another leads to it."""
    faults, axe = [], Axe()

    def inspect():
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for screen, size in SCREENS.items():
            page.set_viewport_size(size)
            for found in axe.run(page).response["violations"]:
                if found["impact"] in ("serious", "critical"):
                    faults.append((page.url, screen, found["id"], found["nodes"][0]["html"]))
            if page.evaluate("document.documentElement.scrollWidth") > size["width"]:
                faults.append((page.url, screen, "wider than the screen"))

    for file in (EXAMPLES / "uploads").glob("*.csv"):
        district.upload(file.read_bytes(), file.stem)
    district.upload([visit(RAISED, "x" * 60, subject_id="P" * 60), visit(RAISED, "2", subject_id="P" * 60)])
    district.upload([visit(SEVERE, "x" * 60, subject_id="P" * 60)])
    district.put(f"/v1/studies/{VITALS}/mappings/ours", content=b"").raise_for_status()
    worst = [
        district.flags(study=study["name"])[0] for study in district.get("/v1/studies").json()["studies"]
    ]

    page.goto("/sign-in")
    inspect()
    sign_in(page, district.token)
    waiting = [f"/visits/{flag['visit']}" for flag in worst]
    waiting += ["/worklist?level=unknown", "/worklist/search?id=2", "/docs", "/nothing", "/worklist"]
    kinds = {"/visits/", "/worklist"}
    cookie = "{name}={value}".format(**page.context.cookies()[0])
    while waiting:
        path = waiting.pop()
        answer = page.goto(path)
        if "sandbox" in answer.headers["content-security-policy"]:
            html = answer.text()  # Its sandbox would stop axe's own script too.
            page.goto("about:blank")
            page.set_content(html)
        inspect()
        for link in page.eval_on_selector_all("a[href^='/']", "links => links.map(link => link.pathname)"):
            kind = re.sub(r"(?<=/)[0-9a-f]+(?=/|$)", "", link)
            if kind not in kinds:
                kinds.add(kind)
                answer = district.get(link, headers={"Cookie": cookie})
                assert answer.status_code < 500, link
                if "text/html" in answer.headers.get("content-type", ""):
                    waiting.append(link)
    assert kinds >= {"/uploads", "/uploads/", "/models", "/mappings", "/tokens", "/audit", "/cards/"}

    page.goto("/uploads")
    choose(page, workbook)
    expect(page.get_by_role("button", name="Send 4 records")).to_be_visible()
    inspect()
    page.goto(f"/visits/{worst[0]['visit']}")
    press(page, "Acknowledge")
    page.wait_for_url("**saved*")
    inspect()
    stuck = Steps(bootstrap(Settings(database_url=system.database)))
    stuck.district = district.name
    stuck.submit(visit(WELL))
    held = district.get(
        f"/uploads/{stuck.last}", headers={"Cookie": cookie}
    ).text  # So that it does not refresh.
    page.route("**/uploads/*", lambda route: route.fulfill(body=held, content_type="text/html"))
    page.goto(f"/uploads/{stuck.last}")
    expect(page.get_by_role("progressbar")).to_be_visible()
    inspect()
    assert faults == []
