"""The pages of files and mappings, as they work with no script."""

import html
import io
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

import openpyxl
import pytest

from screenline.studies.loading import load_study
from tests.access.visitor import Visitor, values
from tests.store.steps import days_ago
from tests.system import VITALS, Embedded, eventually

EXAMPLES = Path(__file__).parents[2] / "examples/uploads"
HEADER = b"record_id,name,age,systolic_bp,diastolic_bp,blood_sugar,body_temp,heart_rate\n"
SEVERE, MISTYPED = b"a,Zubaida,27,170,115,4.8,36.8,76\n", b"b,Rokeya,33,112,72,4.8,36.8,7\n"
FILE = HEADER + SEVERE + MISTYPED
SPANISH = b"Ficha,Nombre,Edad,TA\n1,Zubaida,27,170/115\n"
MATCHED = {"Ficha": "record_id", "Edad": "age", "TA": "systolic_bp/diastolic_bp"}


@pytest.fixture
def clerk(system, district):
    return Visitor(system, system.district(district.name, "uploader").token)


@pytest.fixture
def admin(system, district):
    return Visitor(system, district.token)


def check(clerk, file=FILE, kind=VITALS, matched=None, path="/uploads", name="visits.csv", **fields):
    for place, (header, target) in enumerate((matched or {}).items()):
        fields |= {f"header-{place}": quote(header), f"target-{place}": target}
    return clerk.form(path, {"file": (name, file)}, kind=kind, **fields)


def send(clerk, *args, **fields):
    """The upload's page, once it has ended."""
    (seal,) = values(check(clerk, *args, **fields), "checked")
    path = check(clerk, *args, checked=seal, **fields).url
    return eventually(lambda: "refresh" not in (page := clerk.get(path)).headers and page)


def words(page):
    """What a person reads in the page's main part."""
    main = re.search("<main[^>]*>(.*)</main>", page.text, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def flagged(district):
    return sorted((flag["source"], flag["record_id"]) for flag in district.flags())


def test_a_check_stores_nothing_and_another_copy_takes_the_confirmation(system, district, clerk):
    checked = check(clerk)
    assert "1 row to correct" in words(checked) and 'Pulse is "7"' in words(checked)
    assert "None has been sent yet" in clerk.get("/uploads").text
    with Embedded(system.home) as copy:
        clerk.base_url = copy.url
        sent = check(clerk, checked=values(checked, "checked"))
        done = eventually(lambda: "refresh" not in (page := clerk.get(sent.url)).headers and page)
        assert "Your file is done" in done.text and "Results as" not in done.text
        assert len(clerk.get(f"{sent.url}/problems").text.splitlines()) == 2
    assert ("", "a") in flagged(district)


def test_the_values_of_an_unread_column_reach_the_senders_screen_and_nothing_else(system, admin):
    assert (
        "Zubaida" in check(admin, SPANISH).text and "Zubaida" in check(admin, SPANISH, matched=MATCHED).text
    )
    done = send(admin, SPANISH, matched=MATCHED)
    assert 'Columns not read: "Nombre"' in words(done) and "Zubaida" not in done.text
    assert "ours, version 1" in admin.form(f"{done.url}/mapping", save_as="ours").text
    assert not any(b"Zubaida" in file.read_bytes() for file in (*system.home.iterdir(), system.log))


@pytest.mark.parametrize(
    "change",
    [{"file": FILE.replace(b"170", b"171")}, {"matched": {"age": "-"}}, {"source": "new", "new_source": "B"}],
)
def test_only_what_was_checked_is_sent(clerk, change):
    other = check(clerk, checked=values(check(clerk), "checked"), **change)
    assert "checked afresh" in other.text and "None has been sent yet" in other.text


@pytest.mark.parametrize(
    "mistake",
    [
        {"file": b""},
        {"file": b"\x89PNG\r\n\x1a\n\0\0"},
        {"kind": ""},
        {"kind": "a/\0"},
        {"kind": f"{VITALS}/retired"},
        {"matched": {"age": "no such field"}},
        {"matched": {"age": "observed_at", "name": "observed_at"}},
        {"source": "new", "new_source": "a#b"},
    ],
)
def test_a_file_that_cannot_be_used_gets_its_cause_beside_the_form(clerk, mistake):
    page = check(clerk, **mistake)
    assert page.is_client_error and "The file cannot be used" in page.text and not values(page, "checked")


def test_a_file_with_only_a_header_is_not_offered_for_sending(clerk):
    page = check(clerk, HEADER)
    assert "The file holds no records" in words(page) and not values(page, "checked")


@pytest.mark.parametrize("said", [{}, {"dates": "day-first"}])
def test_a_file_for_another_study_is_refused_with_that_studys_name(clerk, said):
    file = (EXAMPLES / "antenatal-mood.csv").read_bytes()
    page = check(clerk, file, **said)
    assert "Its columns are those of Depression and anxiety in pregnancy" in words(page)
    assert page.status_code == 422 and not values(page, "checked")
    assert values(check(clerk, file, check_as=values(page, "check_as")), "checked")


def test_a_study_with_only_rules_has_checked_records_and_none_to_correct(clerk):
    file = b"record_id,epds_total,epds10\n1,15,0\n"
    for page in (check(clerk, file, "epds"), send(clerk, file, "epds")):
        assert "1 record checked against the study’s rules" in words(page)
        assert not re.search("with a score|to correct|problem rows", words(page))


def test_a_true_reading_beyond_the_models_range_is_no_row_to_correct(clerk):
    file = HEADER + b"a,Zubaida,27,235,145,4.8,36.8,76\n"
    assert "to correct" not in words(check(clerk, file)) + words(send(clerk, file))


def test_an_unread_column_that_looks_like_a_measurement_is_a_warning(clerk):
    file = b"record_id,age,BP,Tempreature\na,27,112/72,39.5\n"
    for page in (check(clerk, file), send(clerk, file)):
        assert 'A danger sign could be missed. The column "Tempreature" may hold' in words(page)
    matched = words(check(clerk, file, matched={"Tempreature": "body_temp"}, source="known:"))
    assert "could be missed" not in matched and "1 Urgent" in matched


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, text in sheets.items():
        sheet = book.create_sheet(name)
        for line in text.decode().splitlines():
            sheet.append(line.split(","))
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_sheet_that_the_choices_do_not_fit_is_a_warning(clerk):
    file = workbook(Enero=SPANISH, Febrero=b"Numero,Presion\n2,180/115\n")
    assert "1 sheet not read: Febrero" in words(check(clerk, file, matched=MATCHED))


def test_fhir_has_no_columns_to_match_but_is_asked_for_its_source(clerk, cases):
    send(clerk, source="new", new_source="Norte")
    file = (cases / "fhir-snomed.json").read_bytes()
    page = check(clerk, file)
    assert "Which clinic or register" in page.text and "Check again" in page.text
    assert "systolic_bp" not in words(page) + words(send(clerk, file, source="known:Norte"))


def test_a_half_matched_file_says_what_no_column_is_read_as(clerk):
    assert "No column is read as systolic pressure" in words(check(clerk, SPANISH, matched={"Edad": "age"}))


def test_a_file_whose_id_is_not_matched_says_so(clerk):
    advice = "No column is read as the record’s id"
    assert advice in check(clerk, SPANISH, matched={"TA": MATCHED["TA"]}).text
    assert advice not in check(clerk, SPANISH, matched=MATCHED).text


def test_a_very_wide_file_lists_every_column_and_its_form_can_be_sent(clerk):
    headers = [*(f"q{number}" for number in range(900)), "BP"]
    page = check(clerk, f"{','.join(headers)}\n{'x,' * 900}170/110\n".encode())
    assert '"q899"' in words(page) and "Read BP as" in page.text
    assert len(re.findall("<(?:input|select) ", page.text)) < 1000


def test_no_check_names_a_command_or_a_fields_internal_name(clerk, cases):
    studies = dict(re.findall(r"^(\S+\.\w+)\t([\w-]+)\t", (cases / "expected.tsv").read_text(), re.M))
    files = [(study, (cases / name).read_bytes()) for name, study in studies.items()]
    files += [(VITALS, SPANISH), (VITALS, b"id,date,BP,Age\n1,01/02/2026,72/112,200\n2,02/03/2026,,x\n")]
    assert len(files) > 20
    for study, file in files:
        page = check(clerk, file, study)
        # The file's own headers and cells are shown as they are, in quotes or in the table of columns.
        said = re.sub(
            '"[^"]*"', "", words(page).partition("Check the file")[2].partition(" Columns A few")[0]
        )
        names = [name for name in (*load_study(study).variables, "record_id", "observed_at") if "_" in name]
        assert not re.findall("|".join(["`", "screenline [a-z]+ ", " --", *names]), said), said


def test_the_check_says_what_sending_would_do_to_what_is_stored(district, clerk):
    same, erased = b"c,Amina,22,110,70,4.8,36.8,70\n", b"d,Shirin,44,199,131,4.8,36.8,9\n"
    send(clerk, FILE + same + erased)
    district.delete(f"/v1/studies/{VITALS}/records/d").raise_for_status()
    mended, replaced = MISTYPED.replace(b",7\n", b",77\n"), b"a,Nasrin,39,110,70,4.8,36.8,76\n"
    said = words(check(clerk, HEADER + erased + mended + replaced + same + b"e" + same[1:]))
    assert "New 1 Corrected 2 Unchanged 1 Erased, so left out 1" in said and "Send 4 records" in said
    assert "1 stored record would be replaced by someone of another age" in said
    assert "0 Urgent" in said and not re.search("Shirin|199|131|to correct", said)


@pytest.mark.parametrize("file", [SPANISH, SPANISH + b"2,Rokeya,30,110/70\n"], ids=["same", "longer"])
def test_a_file_that_cannot_be_read_yet_shows_no_erased_womans_values(district, clerk, file):
    send(clerk, SPANISH, matched=MATCHED, source="new", new_source="Norte")
    district.delete(f"/v1/studies/{VITALS}/records/1").raise_for_status()
    for said in ({}, {"matched": MATCHED}, {"matched": MATCHED, "source": "known:Norte"}):
        page = check(clerk, file, **said)
        assert "Read Edad as" in page.text and not re.search("Zubaida|170/115", page.text)


def test_the_same_file_twice_leads_to_its_first_upload(clerk):
    first = send(clerk)
    again = check(clerk)
    assert (
        "sent already" in again.text and f'href="{first.url.path}"' in again.text.partition("Files sent")[0]
    )
    assert not values(again, "checked")


def test_sources_that_look_alike_are_a_warning_until_an_admin_joins_them(district, clerk, admin):
    admin.form("/mappings", {"file": ("ours.toml", b"")}, study=VITALS).raise_for_status()
    send(clerk, HEADER + SEVERE)
    assert "1 record may be stored twice" in words(check(clerk, FILE, f"{VITALS}/ours"))
    assert "at least two" in admin.get("/mappings/join", params={"source": "ours"}).text
    asked = admin.get("/mappings/join", params={"source": ["", "ours"]})
    assert "cannot be undone" in asked.text and "Joined with" not in admin.get("/mappings").text
    assert "Joined with: ours" in words(admin.form("/mappings/join", source=values(asked, "source")))
    said = words(check(clerk, FILE, f"{VITALS}/ours"))
    assert "New 1 Corrected 0 Unchanged 1" in said and "stored twice" not in said


def test_choices_double_nothing_that_was_sent_without_them(district, clerk):
    file = b"record_id,age,BP,Calor\n1,27,170/115,39.5\n"
    send(clerk, file)
    said = {"matched": {"Calor": "body_temp"}, "source": "known:"}
    assert "0 new, 1 corrected" in words(send(clerk, file, **said))
    assert "1 new, 0 corrected, 1 unchanged" in words(send(clerk, file + b"2,30,110/70,36.8\n", **said))
    assert flagged(district) == [("", "1")]


def test_the_same_file_with_its_ids_and_dates_matched_late_is_not_doubled(district, clerk):
    file = f"Ficha,Cuando,age,BP\n7,{days_ago(1)},27,170/115\n".encode()
    send(clerk, file)
    matched = {"Ficha": "record_id", "Cuando": "observed_at"}
    assert "0 new" in words(send(clerk, file, matched=matched, source="known:"))
    assert "1 new" in words(send(clerk, file + b"8,2026-03-30,30,110/70\n", matched=matched, source="known:"))
    assert len(district.flags()) == 1


def test_other_choices_next_week_are_the_same_source(district, clerk):
    send(clerk, SPANISH, matched=MATCHED)
    later = b"Ficha,Age,Presion\n1,27,170/115\n2,30,110/70\n"
    matched = {"Ficha": "record_id", "Presion": MATCHED["TA"]}
    assert "1 new, 0 corrected, 1 unchanged" in words(send(clerk, later, matched=matched, source="known:"))


def test_choices_on_top_of_a_saved_mapping_keep_its_source_and_leave_it_as_saved(district, clerk, admin):
    text = b'[columns]\nrecord_id = "Ficha"\nage = "Edad"\n'
    admin.form("/mappings", {"file": ("ours.toml", text)}, study=VITALS).raise_for_status()
    assert f'value="{VITALS}/ours"' in clerk.get("/uploads").text
    send(clerk, SPANISH, f"{VITALS}/ours", {"TA": MATCHED["TA"]})
    assert flagged(district) == [("ours", "1")]
    assert district.get(f"/v1/studies/{VITALS}/mappings/ours").content == text


def test_a_second_clinics_woman_1_is_not_taken_for_the_firsts(district, clerk):
    send(clerk, SPANISH, matched=MATCHED)
    second = SPANISH.replace(b"170/115", b"165/112")
    asked = check(clerk, second, matched=MATCHED)
    assert "First say which clinic" in asked.text and not values(asked, "checked")
    assert "1 new" in words(send(clerk, second, matched=MATCHED, source="new", new_source="Norte"))
    assert flagged(district) == [("", "1"), ("Norte", "1")]

    needs_no_choices = b"record_id,age,BP\n1,27,165/112\n"
    assert not values(check(clerk, needs_no_choices), "checked")
    assert "Unchanged 1" in words(check(clerk, needs_no_choices, source="known:Norte"))
    assert 'already a register called "Norte"' in words(
        check(clerk, second, source="new", new_source="norte")
    )


def test_a_file_whose_ids_are_other_womens_is_asked_where_it_is_from(admin, clerk):
    def register(*ages):
        return b"record_id,age,BP\n" + b"".join(
            b"%d,%d,%d/115\n" % (own, age, 150 + age) for own, age in enumerate(ages)
        )

    send(clerk, register(20, 25, 30))
    asked = check(clerk, register(35, 18, 22))
    assert "those of other women" in words(asked) and not values(asked, "checked")
    assert "3 new" in words(send(clerk, register(35, 18, 22), source="new", new_source="Norte"))
    assert "3 corrected" in words(send(admin, register(40, 41, 42), source="known:"))


def test_a_file_sent_as_the_wrong_clinics_is_withdrawn_and_sent_as_its_own(district, admin):
    send(admin, SPANISH, matched=MATCHED)
    second = SPANISH.replace(b"170/115", b"110/70")
    wrong = send(admin, second, matched=MATCHED, source="known:")
    assert "withdraw it first" in words(
        check(admin, second, matched=MATCHED, source="new", new_source="Norte")
    )
    admin.form(f"{wrong.url}/withdraw").raise_for_status()
    again = send(admin, second, matched=MATCHED, source="new", new_source="Norte")
    assert "1 new, 0 corrected" in words(again)
    assert "170/115" in district.flags()[0]["alerts"]


def test_a_file_sent_with_the_wrong_order_of_dates_is_corrected_by_sending_it_again(clerk):
    file = b"record_id,date,age,BP\n1,01/02/2026,27,112/72\n"
    send(clerk, file, dates="month-first")
    assert "0 new, 1 corrected" in words(send(clerk, file, dates="day-first", source="known:"))
    later = file + b"2,03/02/2026,30,110/70\n"
    assert "1 new, 0 corrected, 1 unchanged" in words(send(clerk, later, dates="day-first", source="known:"))


def test_a_clerk_who_forgets_her_mapping_is_offered_it(district, clerk):
    district.put(f"/v1/studies/{VITALS}/mappings/ours", content=b'[columns]\nage = "Edad"').raise_for_status()
    offered = values(check(clerk, SPANISH), "check_as")
    assert offered == [f"{VITALS}/ours"] and values(check(clerk, SPANISH, check_as=offered), "checked")


def test_an_answer_about_one_file_does_not_pass_to_the_next(clerk):
    send(clerk)
    said = {"matched": MATCHED, "source": "known:"}
    first = check(clerk, SPANISH, **said)
    second = check(clerk, SPANISH.replace(b"27", b"28"), about_file=values(first, "about_file"), **said)
    assert values(first, "checked") and not values(second, "checked") and "1 Urgent" in words(second)


def test_an_admin_saves_a_clerks_choices_and_the_next_file_doubles_nothing(district, clerk, admin):
    done = send(clerk, SPANISH, matched=MATCHED)
    assert "Save as" not in done.text and "Save as a mapping" in admin.get(done.url).text
    assert admin.form(f"{done.url}/mapping").status_code == 422
    admin.form(f"{done.url}/mapping", save_as="Sur").raise_for_status()
    assert "Save as" not in admin.get(done.url).text
    later = send(clerk, SPANISH + b"2,Rokeya,30,110/70\n", f"{VITALS}/Sur")
    assert "1 new, 0 corrected, 1 unchanged" in words(later) and len(district.flags()) == 1


def test_choices_are_not_saved_over_another_registers_mapping(district, admin):
    admin.form("/mappings", {"file": ("Norte.toml", b"")}, study=VITALS).raise_for_status()
    seal = values(check(admin, SPANISH, matched=MATCHED), "saved")
    page = check(admin, SPANISH, matched=MATCHED, path="/uploads/choices", saved=seal, save_as="Norte")
    assert '"Norte" is the name of another register' in words(page)
    assert district.get(f"/v1/studies/{VITALS}/mappings/Norte").text == ""


def test_choices_are_not_saved_before_their_source_is_known(admin):
    send(admin)
    no_ids = {"file": SPANISH, "matched": {"TA": MATCHED["TA"]}}
    assert not values(check(admin, **no_ids), "saved")
    assert "was not saved" in check(admin, **no_ids, path="/uploads/choices", save_as="Norte").text
    assert "None is saved" in admin.get("/mappings").text


def test_a_retired_mapping_is_no_longer_offered_and_its_upload_stays(district, clerk, admin):
    admin.form("/mappings", {"file": ("our list.toml", b"")}, study=VITALS).raise_for_status()
    done = send(clerk, FILE, f"{VITALS}/our list")
    (action,) = re.findall('action="([^"]*/retire)"', admin.get("/mappings").text)
    assert "None is saved" in admin.form(action).text
    assert "with the mapping" not in clerk.get("/uploads").text
    assert "mapping our list" in words(clerk.get(done.url)) and ("our list", "a") in flagged(district)


def test_all_uploads_are_listed_with_their_file_sender_and_mapping(system, district, admin):
    token = district.post("/v1/tokens", json={"role": "uploader", "name": "Desk 2"}).json()["token"]
    district.put(f"/v1/studies/{VITALS}/mappings/ours", content=b"").raise_for_status()
    send(Visitor(system, token), FILE, f"{VITALS}/ours", name="first week.csv")
    for number in range(20):
        district.submit(HEADER + b"%d" % number + SEVERE).raise_for_status()
    newest = admin.get("/uploads")
    older = admin.get(re.findall(r'href="(/uploads\?cursor=\w+)"', newest.text)[0])
    assert newest.text.count('href="/uploads/') == 20 and "first week.csv" not in newest.text
    assert re.search(r"first week.csv Maternal vital signs .* Desk 2 \(token \d+\) ours 2 Done", words(older))


@pytest.mark.parametrize("with_urgent", [False, True])
def test_a_withdrawal_shows_the_urgent_flags_first_and_they_stay_unless_told(district, admin, with_urgent):
    done = send(admin, HEADER + b"r,Rokeya,33,142,92,4.8,36.8,76\n" + SEVERE)
    assert f'href="{done.url.path}/withdraw"' in done.text
    asked = admin.get(f"{done.url}/withdraw")
    assert re.search("1 urgent flag .* Record a .*170/115.* What withdrawing does", words(asked))
    assert " checked" not in asked.text and len(district.flags()) == 2
    page = admin.form(f"{done.url}/withdraw", **({"with_urgent": "true"} if with_urgent else {}))
    assert "This file was withdrawn" in page.text and "Results as" not in page.text
    assert flagged(district) == ([] if with_urgent else [("", "a")])
    assert "Withdrawn" in admin.get("/uploads").text

    assert ("Record a" in words(admin.get(f"{done.url}/withdraw"))) != with_urgent
    admin.form(f"{done.url}/withdraw", with_urgent="true").raise_for_status()
    assert flagged(district) == []
    assert "2 new" in words(send(admin, HEADER + b"r,Rokeya,33,142,92,4.8,36.8,76\n" + SEVERE))


def zipped(**files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.csv", content)
    return saved.getvalue()


@pytest.mark.parametrize("packed", [workbook, zipped])
def test_unknown_headers_behind_a_cover_can_be_matched(clerk, packed):
    file = packed(Portada=b"Informe,Mes\nNorte,Enero\n", Datos=SPANISH)
    assert "Read Edad as" in check(clerk, file).text
    assert "1 Urgent" in words(check(clerk, file, matched=MATCHED))


def test_fhir_for_another_study_is_refused_with_that_studys_name(clerk, exports):
    page = check(clerk, (exports / "fhir-questionnaires.json").read_bytes())
    assert "This file is for another study" in page.text
