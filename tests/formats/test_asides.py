"""What a row says outside a field's own column, and in Spanish, French or Portuguese."""

import pytest

from screenline.studies.loading import load_study
from tests.formats.helpers import csv_of, given, take, workbook
from tests.formats.making import merged_xlsx, picked

PRESSURE = {"systolic_bp": "120", "diastolic_bp": "80"}
UNREADABLE = "(words)"


def beside_a_pressure(header, cell):
    """What a further column adds to a record, but for its noes."""
    [record] = given(csv_of(["BP", header], ["120/80", cell]))
    return {name: value for name, value in record.items() if value not in ("no", PRESSURE.get(name))}


@pytest.mark.parametrize(
    ("cell", "others"),
    [
        *((cell, {"heart_rate": "140"}) for cell in ("120/80 P 140", "120/80, pulse=140 bpm", "120/80/140")),
        ("120/80 mmHg (HR 140)", {"heart_rate": "140"}),
        ("120/80 T 36.8 P 76", {"body_temp": "36.8", "heart_rate": "76"}),
        ("120/80 temp 103 F", {"body_temp": "39.4"}),
        ("120/80 FHR 140", {"fetal_heart_rate": "140"}),
        *((cell, {}) for cell in ("120/80 (prev pulse 140)", "120/80 G3 P2", "120/80 (anterior 170/110)")),
    ],
)
def test_a_measurement_typed_in_the_cell_of_another(cell, others):
    assert given(csv_of(["BP"], [cell])) == [PRESSURE | others]


def test_a_fetal_heart_rate_in_the_cell_of_her_pulse():
    assert given("Pulse\n76 FHR 140\n") == [{"heart_rate": "76", "fetal_heart_rate": "140"}]


def test_such_a_measurement_follows_that_of_its_own_column():
    rows = [["120/80 P 140", "76"], ["120/80 P 76", "76"], ["120/80", "80"]]
    assert picked("heart_rate", csv_of(["BP", "Pulse"], *rows)) == [("76|140",), ("76",), ("80",)]


@pytest.mark.parametrize("header", ["Remarks", "Clinical notes", "Observaciones", "visit/comments", "c/o"])
@pytest.mark.parametrize(
    ("remark", "said"),
    [
        ("had convulsions this morning", {"convulsions": "yes"}),
        ("PV bleeding, referred", {"vaginal_bleeding": "yes"}),
        ("sangrado vaginal", {"vaginal_bleeding": "yes"}),
        ("BP rechecked 170/110", {"systolic_bp": "120|170", "diastolic_bp": "80|110"}),
        ("Hb 5.2, referred", {"haemoglobin": "5.2"}),
        ("fever treated in January", {"fever": UNREADABLE}),
        *(
            (remark, {})
            for remark in (
                *(
                    "no bleeding, no fits",
                    "advised to return if bleeding or fits",
                    "sin sangrado",
                    "come back if fever",
                ),
                *(
                    "taught danger signs: bleeding, fits",
                    "prev Hb 5.2",
                    "refer if BP 160/110",
                    "Hb 5.2 in January",
                    "Hb at 28",
                    "OGTT 24-28 weeks",
                    "repeat Hb in 4",
                ),
                *(
                    "to deliver in labour ward",
                    "vomiting settled by ginger",
                    "Zubaida's sister came",
                    "history of fits",
                ),
            )
        ),
    ],
)
def test_a_remark(header, remark, said):
    assert beside_a_pressure(header, remark) == said


def test_a_remark_clears_nothing_that_is_stored_and_a_mapping_can_ignore_it():
    text = "BP,Remarks\n120/80,fits\n120/80,well\n"
    assert ["convulsions" in record["_lacks"].split() for record in take(text)[0]] == [False, True]
    assert given(text, mapping='ignore = ["Remarks"]') == [PRESSURE, PRESSURE]


def test_a_remark_on_any_row_of_a_file_with_a_row_for_each_value():
    rows = [["P1", "2026-03-14", *cells] for cells in (["BP", "120/80", ""], ["Pulse", "76", "fits"])]
    text = csv_of(["patient_id", "date", "test", "result", "comments"], *rows)
    assert given(text) == [PRESSURE | {"heart_rate": "76", "convulsions": "yes"}]


def test_a_remark_gives_a_field_to_a_json_record_that_lacks_it():
    records = take([{"bp": "120/80", "convulsions": "no"}, {"bp": "120/80", "notes": "fits"}])[0]
    assert records[1]["convulsions"] == "yes" and "convulsions" not in records[1]["_lacks"].split()


@pytest.mark.parametrize(
    ("header", "fasting", "other"),
    [
        ("Glucose type", "Fasting", "random"),
        ("Test type", "FBS", "RBS"),
        ("Fasting (Y/N)", "Y", "N"),
        ("glucose_timing", "en ayunas", "not fasting"),
        ("Sample", "F", "non-fasting"),
    ],
)
def test_a_column_that_says_which_glucose_it_is(header, fasting, other):
    text = csv_of(["Glucose", header], ["7.4", fasting], ["7.4", other])
    assert picked("blood_sugar fasting_glucose", text) == [("7.4", "7.4"), ("7.4", None)]
    assert not take(text)[1].warnings


def test_a_column_of_kinds_in_unknown_codes_is_a_warning():
    assert "Glucose type" in take("Glucose,Glucose type\n7.4,1\n7.4,2\n")[1].warnings[0]


@pytest.mark.parametrize(
    ("header", "cell", "said"),
    [
        ("Pouls", "140", {"heart_rate": "140"}),
        ("Frecuencia cardíaca fetal", "140", {"fetal_heart_rate": "140"}),
        ("Glycémie à jeun", "7,4", {"fasting_glucose": "7.4"}),
        ("Glucose", "7,4 (ayunas)", {"blood_sugar": "7.4", "fasting_glucose": "7.4"}),
        ("Glucose", "7.4 not fasting", {"blood_sugar": "7.4"}),
        ("Hemoglobina", "menos de 7", {"haemoglobin": "<7"}),
        ("Hb", "12.1 (Hct 36)", {"haemoglobin": "12.1"}),
        ("Temp", "36,8 bebé 39", {"body_temp": "36.8"}),
        ("Temp", "non fait", {}),
        ("Temperatura del bebé", "39", {}),
        ("Antecedente de convulsiones", "sí", {}),
        ("Convulsiones", "presente", {"convulsions": "yes"}),
        ("Convulsions", "niega", {}),
        ("Signes de danger", "RAS", {}),
        ("Signes de danger", "pas de fièvre mais saignement", {"vaginal_bleeding": "yes"}),
        ("Signos de alarma", "placenta previa sangrado", {"vaginal_bleeding": "yes"}),
        ("Queixas", "sem febre, dor de cabeça forte", {"severe_headache": "yes"}),
        *(("Symptoms", cell, {}) for cell in ("bleeding (-)", "neg for bleeding", "bleeding gums")),
    ],
)
def test_other_words_and_languages(header, cell, said):
    assert beside_a_pressure(header, cell) == said


def test_a_foreign_group_header_says_whose_its_columns_are():
    rows = [
        ["BP", "Bebé", None, "Orina", None],
        [None, "Temp", "Pulse", "Glucose", "Protein"],
        ["120/80", 39, 140, 2, "++"],
    ]
    assert given(merged_xlsx(rows, "B1:C1", "D1:E1")) == [PRESSURE | {"urine_protein": "++"}]


@pytest.mark.parametrize(
    ("study", "known", "header"),
    [
        *(("maternal-vitals", "Hb", header) for header in ("T°", "P", "TA", "Eclampsia", "Axilla (°C)")),
        ("epds", "EPDS total", "Q10"),
        ("phq-gad", "PHQ-9 total", "Suicidal thoughts"),
    ],
)
def test_a_header_that_only_resembles_a_field_is_a_warning(study, known, header):
    [warning] = take(f"{known},{header}\n12,3\n", load_study(study))[1].warnings
    assert f'"{header}"' in warning


def test_it_is_none_where_that_field_has_a_column():
    assert not take("G,P,Pulse\n3,2,76\n")[1].warnings


@pytest.mark.parametrize("label", ["", "Jumla", "3"])
def test_a_last_row_that_adds_up_the_others_is_no_one(label):
    rows = [
        ["id", "age", "sbp", "dbp"],
        ["a", 26, 118, 76],
        ["b", 30, 120, 78],
        ["c", 22, 110, 70],
        [label, 78, 348, 224],
    ]
    for file in (csv_of(*rows), workbook(one=rows)):
        assert picked("record_id", file) == [("a",), ("b",), ("c",)]


def test_a_woman_whose_readings_happen_to_add_up_is_a_record():
    assert len(take("id,sbp,dbp\na,80,50\nb,90,60\nc,170,110\n")[0]) == 3


@pytest.mark.parametrize("rows", [2, 20_000])
def test_a_ditto_mark_is_the_id_above_it(rows):
    lines = [
        [one, day, "120/80"]
        for nth in range(rows)
        for one, day in ((f"P{nth}", "2026-03-14"), ('"', "2026-04-14"))
    ]
    records = take(csv_of(["Patient ID", "Date", "BP"], *lines))[0]
    assert [(one["record_id"], one["subject_id"]) for one in records] == [
        (f"P{nth // 2}",) * 2 for nth in range(2 * rows)
    ]
    assert records[0]["_former_key"] is None and '"record_id":"\\""' in records[1]["_former_key"]
