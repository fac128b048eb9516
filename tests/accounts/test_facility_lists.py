"""Naming and merging facilities. tests/postgres runs the class on PostgreSQL too."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screenline.care.facility_lists import Entry
from screenline.errors import Refused
from screenline.store import tables
from screenline.store.access.facilities import directory, within_reach
from screenline.usecases.admin import access, facilities
from screenline.usecases.admin.retention import Pruning
from tests.store.steps import RAISED, Steps, WithSteps, days_ago, later, with_settings
from tests.store.test_facilities import at, people, places
from tests.store.test_restore import backed_up, stop_and_restore
from tests.system import SEVERE

LIST = [("K01", "Kalai"), ("B02", "Bera")]


def load(steps, pairs=LIST, merge=True):
    return facilities.load_list(steps.context, steps.admin, [Entry(*pair) for pair in pairs], merge)


def listing(steps):
    return [
        (one.code, one.name, one.clinicians) for one in facilities.list_facilities(steps.context, steps.admin)
    ]


def known(steps):
    with steps.db.read() as connection:
        return directory(connection, steps.district)


def token_at(steps, *texts):
    """Gives the district as the token's holder has it at each call."""
    token = access.create_token(steps.context, steps.admin, "admin", facilities=texts)

    def as_holder():
        hers = Steps(steps.context, steps.district)
        hers.admin = access.identify_token(steps.context, token)
        return hers

    return as_holder


class TestFacilityLists(WithSteps):
    def test_a_list_names_facilities_and_can_be_sent_again(self, steps):
        steps.upload(at("k01"))
        assert [(one.added, one.renamed, one.unchanged) for one in (load(steps), load(steps))] == [
            (1, 1, 0),
            (0, 0, 2),
        ]
        assert steps.upload(at("KALAI")).unchanged == 1
        midwife = steps.limited_to("kalai")
        assert listing(steps) == [("B02", "Bera", 0), ("k01", "Kalai", 1)]
        assert listing(midwife) == [("k01", "Kalai", 1)]

    def test_an_unknown_name_gets_a_note_with_the_nearest(self, steps):
        load(steps, [("K01", "Kalai Health Complex"), ("B02", "Bera")])
        notes = facilities.notes_on_new(steps.context, steps.admin, ["bera", "Berra", "Kalai", "Pabna"])
        assert notes[0].endswith(': "Berra", "Kalai", "Pabna".')
        assert notes[1:] == [
            'By "Berra", did you mean "Bera"?',
            'By "Kalai", did you mean "Kalai Health Complex"?',
        ]

    def test_a_merge_waits_to_be_confirmed_and_then_gives_her_all_of_both(self, steps):
        midwife, by_code = token_at(steps, "Kalai"), token_at(steps, "K01")
        steps.upload(at("K01", SEVERE, "1", subject_id="p"), at("B02", SEVERE, "9"))
        sent = midwife().upload(at("Kalai", RAISED, "2", subject_id="p"))
        before = known(steps)
        assert load(steps, merge=False).merges == [facilities.Merge("Kalai", 1, "K01", 1)]
        assert known(steps) == before

        load(steps)
        assert (places(steps), people(steps)) == (["Kalai", "Bera", "Kalai"], 2)
        assert listing(steps) == [("B02", "Bera", 0), ("K01", "Kalai", 2)]
        for hers in (midwife(), by_code()):
            assert sorted(hers.listed()) == [("1", "urgent"), ("2", "review")]
            assert hers.progress(sent).id == sent.id
            with steps.db.read() as connection:
                events = connection.execute(
                    tables.flag_events.select().where(within_reach(hers.admin, tables.flag_events))
                )
                assert sorted(event.event for event in events) == ["moved", "opened", "opened"]
        assert (
            midwife()
            .upload(at("K01", RAISED, "2", subject_id="p"), at("Kalai", SEVERE, "1", subject_id="p"))
            .new
            == 0
        )
        assert steps.limited_to("K01").admin.facilities == midwife().admin.facilities

    def test_a_batch_that_was_on_its_way_lands_in_the_merged_facility(self, steps):
        steps.upload(at("K01", SEVERE))
        waiting = steps.limited_to("Kalai").submit(at("Kalai", SEVERE), at("Kalai", SEVERE, "2"))
        load(steps)
        steps.write(steps.score(steps.store(waiting)))
        assert {row.facility for row in steps.rows(tables.visits)} == {known(steps).find("K01").id}
        assert len(steps.listed()) == 2

    @pytest.mark.parametrize("stored", ["Kalai", "K01"])
    def test_an_erasure_under_either_name_lasts(self, steps, stored):
        steps.upload(at(stored, subject_id="p"), at("B02", subject_id="q"))
        steps.limited_to("Kalai", "K01")
        steps.erase_person("p")
        load(steps)
        for name in ("Kalai", "K01"):
            steps.upload(at(name, subject_id="p"))
        assert places(steps) == ["Bera"]

    @pytest.mark.parametrize(("first", "second"), [("Kalai", "K01"), ("K01", "Kalai")])
    def test_a_merge_erases_those_who_were_erased_under_the_other_name(self, steps, tmp_path, first, second):
        def register(name, **more):
            people = (at(name, record_id=own, subject_id=own, **more) for own in "pq")
            return [*people, at(name, record_id="r", **more)]

        steps.upload(*register(first))
        steps.erase_person("p"), steps.erase_person("q"), steps.erase_record("r")
        p, q, r = register(second, observed_at=days_ago(3))
        steps.upload(p, q | {"age": 45}, r, at("B02", subject_id="p"))
        file = backed_up(steps, tmp_path / "monday")
        assert "also erases 2 visits" in facilities.unconfirmed(load(steps, merge=False))
        assert len(places(steps)) == 4
        assert load(steps).erased_visits == 2
        assert [row.record_id for row in steps.rows(tables.visits)] == ["q", "1"]
        assert steps.upload(at("K01", SEVERE, "q2", subject_id="q", age=45)).new == 1
        assert steps.upload(at("K01", SEVERE, "q3", subject_id="q")).counts["erased"] == 1
        assert stop_and_restore(steps, file).erased_visits == 2

    def test_an_erasure_after_a_merge_outlives_a_backup_from_before_it(self, steps, tmp_path):
        steps.upload(at("Kalai", subject_id="p"), at("Bera", subject_id="p"))
        file = backed_up(steps, tmp_path / "monday")
        load(steps)
        steps.erase_person("p", "(none)@K01")
        assert stop_and_restore(steps, file).erased_visits == 1
        assert places(steps) == ["Bera"]

    def test_a_pruned_visit_stays_away_after_a_merge(self, steps):
        old = {"observed_at": days_ago(800)}
        steps.upload(at("Kalai", **old))
        night = later(with_settings(steps, retention_days=30), days=40).context
        pruning = Pruning(night)
        while pruning.step(night.now()):
            pass
        load(steps)
        assert (steps.upload(at("K01", **old), at("B02", **old)).new, places(steps)) == (1, ["Bera"])

    @pytest.mark.parametrize(
        ("mistaken", "message"),
        [
            ([("K01", "Kalai"), ("B02", "kalai")], "two rows"),
            ([("K01", "Kalai"), ("K01", "Bera")], "two rows"),
            ([("K01", "B02"), ("B02", "Bera")], "two rows"),
            ([("Kalai", "K01"), ("Bera", "B02")], "swapped"),
            ([("B02", "Pabna")], "name of the code"),
            ([("B02", "P03")], "tied to the code"),
            ([("Pabna", "Kalai")], "not a code"),
            ([("K01", "-")], "1 to 200"),
        ],
    )
    def test_a_mistaken_list_changes_nothing_even_when_confirmed(self, steps, mistaken, message):
        steps.limited_to("K01", "B02", "Kalai")
        load(steps, [("P03", "Pabna")])
        before = known(steps)
        with pytest.raises(Refused, match=message):
            load(steps, mistaken)
        assert known(steps) == before


class TestAnyLists(WithSteps):
    def test_lists_never_join_two_codes_and_the_last_one_holds(self, steps):
        codes, names = ["K01", "B02", "P03"], ["Kalai", "Bera", "Pabna", "Sadar"]

        @settings(max_examples=15, deadline=None, derandomize=True)
        @given(st.lists(st.permutations(names), min_size=1, max_size=3))
        def check(orders):
            district = Steps(steps.context)
            for order in orders:
                assert not load(district, zip(codes, order, strict=False)).merges
            found = known(district)
            assert [found.find(name).code for name in orders[-1][:3]] == codes and len(found.all) == 3

        check()
