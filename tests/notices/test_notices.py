"""Who is told of what, and when. tests/stack runs these on PostgreSQL too."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from screenline import gateways
from screenline.care.access import Caller
from screenline.care.facility_lists import Entry
from screenline.care.notices import CURRENT_PACE
from screenline.notices.deliveries import Deliveries
from screenline.store import tables
from screenline.usecases.accounts.staff import remove_member, renew_link
from screenline.usecases.admin.facilities import load_list
from screenline.usecases.notices.planning import districts_to_plan, plan_notices
from screenline.usecases.notices.sending import MOST_UNFINISHED, send_notice
from screenline.usecases.notices.state import read_health
from screenline.usecases.pipeline.rescoring import advance_rescorings, start_rescoring
from tests.notices.clinic import SITE, WithClinic, emergency
from tests.notices.receivers import Receiver
from tests.store.steps import RAISED, days_ago, with_settings

UNIQUE = ("registry", "unique_ids = true")
ONE = "1 urgent flag at Kalai"
TOLD, ESCALATED = [("amina", ONE)], [("chief", f"Not yet acknowledged: {ONE}")]


class TestNotices(WithClinic):
    def test_only_her_facilitys_midwife_is_told_and_the_admin_once_if_she_does_not_answer(self, clinic):
        clinic.upload(emergency("Te000W01497"), emergency("b", "Punat") | RAISED)
        assert clinic.wait() == TOLD
        assert clinic.mail.mails[0].body == f"{ONE}.\n{SITE}/worklist?level=urgent&facility=Kalai"
        assert clinic.wait(minutes=29) == []
        assert districts_to_plan(clinic.context) == set()
        clinic.time += timedelta(minutes=1)
        assert districts_to_plan(clinic.context) == {"north"}
        assert clinic.wait() == ESCALATED
        assert clinic.wait(days=2) == []

    def test_an_acknowledged_flag_is_neither_told_nor_escalated(self, clinic):
        clinic.upload(emergency("before it is planned"))
        clinic.act(clinic.flags()[0], "acknowledge")
        assert clinic.wait() == []
        clinic.upload(emergency("before it is sent"))
        clinic.plan()
        clinic.act(clinic.flags(state="open")[0], "acknowledge")
        assert (clinic.wait(), clinic.states()) == ([], [("amina, by mail", "not needed")])
        clinic.upload(emergency("before it escalates"))
        assert clinic.wait() == TOLD
        clinic.act(clinic.flags(state="open")[0], "acknowledge")
        assert clinic.wait(hours=1) == []

    def test_a_flag_that_is_raised_or_reopened_is_told_again_and_one_that_only_changes_is_not(self, clinic):
        clinic.upload(emergency() | RAISED)
        assert clinic.wait() == []
        clinic.upload(emergency())
        assert clinic.wait() == TOLD
        clinic.upload(emergency(systolic_bp=168))
        assert clinic.wait() == []
        clinic.close_flags()
        clinic.upload(emergency(systolic_bp=190))
        assert clinic.wait() == TOLD

    def test_an_old_flag_that_a_person_reopens_is_told_and_escalates(self, clinic):
        clinic.upload(emergency(observed_at=days_ago(20)))
        [flag] = clinic.flags()
        clinic.act(flag, "close")
        assert clinic.wait() == []
        clinic.act(flag, "reopen", "Closed by mistake")
        assert (clinic.wait(), clinic.wait(minutes=30)) == (TOLD, ESCALATED)

    def test_getting_worse_does_not_put_off_the_escalation(self, clinic):
        clinic.upload(emergency())
        assert clinic.wait() + clinic.wait(minutes=20) == TOLD
        clinic.upload(emergency(systolic_bp=190))
        assert (clinic.wait(), clinic.wait(minutes=10)) == (TOLD, ESCALATED)

    def test_a_flag_that_moves_tells_its_new_facility(self, clinic):
        clinic.upload(emergency(facility=None))
        assert clinic.wait() == [("doctor", "1 urgent flag in north")]
        clinic.upload(emergency())
        assert clinic.wait() == TOLD

    def test_without_staff_the_districts_clinicians_are_told_then_its_admins_then_no_one(self, empty):
        told = []
        for name, role in (("clerk", "uploader"), ("chief", "admin"), ("doctor", "clinician")):
            empty.hire(name, role)
            empty.upload(emergency(name))
            told.append(empty.wait())
            empty.close_flags()
        assert told == [[], [("chief", ONE)], [("doctor", ONE)]]
        assert empty.states()[-1] == (None, "no one")
        assert read_health(empty.context).lost_lately == {"north": 1}

    def test_an_upload_of_many_batches_sends_one_notice_to_each(self, clinic):
        places = ("Kalai", "Punat", "Matrai", "Udaipur")
        rows = [emergency(f"r{number}", places[number % 4]) for number in range(40)]
        rows += [{"record_id": f"empty {number}", "age": 27} for number in range(10_000)]
        first, *rest = clinic.store(clinic.submit(*rows, emergency("last")))
        clinic.write(clinic.score([first]))
        assert rest and clinic.wait(30) == []
        clinic.write(clinic.score(rest))
        assert clinic.wait() == [
            ("amina", "11 urgent flags at Kalai"),
            ("bisi", "10 urgent flags at Punat"),
            ("doctor", "20 urgent flags at 2 facilities in north"),
        ]
        assert clinic.wait(minutes=30) == [
            ("chief", "Not yet acknowledged: 41 urgent flags at 4 facilities in north")
        ]

    def test_a_backfill_in_many_uploads_never_escalates_but_todays_emergency_in_it_does(self, clinic):
        told = []
        for page in range(5):
            clinic.upload(emergency(f"old {page}", observed_at=days_ago(20 + page)))
            told += clinic.wait(10)
        assert told == TOLD
        clinic.upload(emergency("old", observed_at=days_ago(30)), emergency("new", observed_at=days_ago(0)))
        assert clinic.wait() == [("amina", "6 urgent flags at Kalai")]
        clinic.upload(emergency("oldest", observed_at=days_ago(60)))
        assert (clinic.wait(minutes=31), clinic.wait(minutes=30), clinic.wait(days=1)) == (
            ESCALATED,
            TOLD,
            [],
        )

    def test_a_stream_is_gathered_but_holds_up_no_separate_emergency(self, clinic):
        told = []
        for number in range(CURRENT_PACE.allowance + 3):
            clinic.upload(emergency(f"r{number}"))
            told += clinic.wait()
        assert told == TOLD * CURRENT_PACE.allowance
        clinic.upload(emergency("the stream reaches", "Punat"))
        assert clinic.wait() == []
        clinic.limited_to("Kalai").upload(emergency("from another sender"))
        assert clinic.wait() == [("amina", "4 urgent flags at Kalai")]
        assert clinic.wait(30) == [("bisi", "1 urgent flag at Punat")]
        assert clinic.wait(30) == []
        clinic.upload(emergency("after a pause"))
        assert clinic.wait() == TOLD

    def test_records_posted_one_by_one_for_several_facilities_send_one_notice_to_each(self, clinic):
        for facility in ("Kalai", "Punat", "Matrai", "Udaipur") * 2:
            clinic.upload(emergency(str(clinic.time), facility))
            assert clinic.wait(1) == []
        assert [name for name, _ in clinic.wait()] == ["amina", "bisi", "doctor"]

    def test_someone_who_cannot_sign_in_is_told_but_so_is_the_next_who_can(self, empty):
        amina = empty.hire("amina", "clinician", "Kalai")
        empty.hire("doctor", joined=False)
        chief = empty.hire("chief", "admin")
        renew_link(with_settings(empty, mail_url=None).context, empty.admin, amina)
        empty.upload(emergency())
        assert empty.wait() == [("amina", ONE), ("chief", ONE), ("doctor", ONE)]
        told = ["amina (has not signed in yet)", "chief", "doctor (has not signed in yet)"]
        assert empty.overview().cover[0] == ("Kalai", told, False, True)
        remove_member(empty.context, Caller.operator("north"), chief)
        assert not empty.overview().cover[0].can_be_opened

    def test_an_acknowledged_flag_that_moves_is_told_at_its_new_facility_and_escalates(self, clinic):
        clinic.upload(emergency(facility="Punat"), mapping=UNIQUE)
        clinic.act(clinic.flags()[0], "acknowledge")
        clinic.upload(emergency(), mapping=UNIQUE)
        assert [flag.state for flag in clinic.flags()] == ["open"]
        assert (clinic.wait(), clinic.wait(minutes=30)) == (TOLD, ESCALATED)

    def test_an_acknowledged_flag_stays_so_through_its_first_facility_and_a_merge(self, clinic):
        clinic.upload(emergency(facility=None))
        clinic.act(clinic.flags()[0], "acknowledge")
        clinic.upload(emergency(), emergency("b", "K01") | RAISED)
        load_list(clinic.context, clinic.admin, [Entry("K01", "Kalai")], merge=True)
        [flag] = clinic.flags(level="urgent")
        assert (flag.facility, flag.state, clinic.wait()) == ("K01", "acknowledged", [])

    def test_a_rescoring_sends_one_notice_and_does_not_escalate(self, clinic):
        clinic.upload(*(emergency(name, systolic_bp=155, diastolic_bp=80) for name in "abc"))
        clinic.change_study("systolic_bp >= 160", "systolic_bp >= 150")
        clinic.rescore()
        assert (clinic.wait(), clinic.wait(hours=2)) == ([("amina", "3 urgent flags at Kalai")], [])

    def test_a_new_emergency_escalates_even_if_a_rescoring_scores_it_first(self, clinic):
        [own] = clinic.store(clinic.submit(emergency()))
        start_rescoring(clinic.context, "maternal-vitals", True)
        advance_rescorings(clinic.context)
        clinic.write(clinic.score([row.id for row in clinic.rows(tables.batches) if row.id != own]))
        assert (clinic.wait(minutes=1), clinic.wait(minutes=30)) == (TOLD, ESCALATED)

    def test_a_start_without_the_gateway_loses_no_notice(self, clinic):
        clinic.upload(emergency("planned"))
        clinic.plan()
        clinic.restart(mail_url=None)
        clinic.time += timedelta(days=2)
        running = Deliveries(clinic.context)
        clinic.upload(emergency("meanwhile"))
        clinic.time += timedelta(hours=23)
        running.step()
        assert read_health(clinic.context).waiting_since["north", "mail"] < clinic.time
        clinic.restart(mail_url=clinic.mail.url)
        assert ("amina", "2 urgent flags at Kalai") in clinic.wait()

    def test_after_a_day_without_a_gateway_notices_are_off(self, clinic):
        clinic.upload(emergency("planned"))
        clinic.plan()
        clinic.restart(mail_url=None)
        running = Deliveries(clinic.context)
        clinic.upload(emergency("while off"))
        clinic.time += timedelta(days=1)
        running.step()
        assert not any(read_health(clinic.context).waiting_since.values())
        clinic.restart(mail_url=clinic.mail.url)
        assert (clinic.wait(hours=1), clinic.states()) == ([], [("amina, by mail", "given up")])
        clinic.upload(emergency("after"))
        clinic.restart(mail_url=clinic.mail.url)
        assert clinic.wait() == TOLD

    def test_an_outage_ends_in_one_notice_and_escalates_early_if_no_one_was_reached(self, clinic):
        clinic.mail.answer = "451 try later"
        for name in "ab":
            clinic.upload(emergency(name))
            assert clinic.wait() == []
        assert clinic.overview().failing == ["the mail server did not take the message"]
        assert read_health(clinic.context).waiting_since["north", "mail"] < clinic.time
        clinic.mail.answer = "250 OK"
        two = "2 urgent flags at Kalai"
        assert clinic.wait(minutes=5) == [("amina", two), ("chief", f"Not yet acknowledged: {two}")]
        assert clinic.wait(hours=1) == []

    def test_a_notice_is_given_up_after_a_day_or_when_its_recipient_is_removed(self, clinic):
        clinic.mail.answer = "550 no such user"
        clinic.upload(*(emergency(name, name, observed_at=days_ago(20)) for name in ("Kalai", "Punat")))
        clinic.wait()
        remove_member(clinic.context, clinic.admin, clinic.amina)
        clinic.wait(hours=23)
        assert sorted(clinic.states()) == [("amina, by mail", "given up"), ("bisi, by mail", "waiting")]
        clinic.wait(hours=1)
        assert clinic.overview().lost_lately == 2

    def test_a_sender_that_dies_at_each_attempt_does_not_send_without_end(self, clinic, monkeypatch):
        def send_and_die(*message, send=gateways.send_mail):
            send(*message)
            raise SystemExit

        monkeypatch.setattr(gateways, "send_mail", send_and_die)
        clinic.upload(emergency(observed_at=days_ago(20)))
        for _ in range(MOST_UNFINISHED):
            with pytest.raises(SystemExit):
                clinic.wait(60)
            assert clinic.wait(30) == TOLD
        assert (clinic.wait(60), clinic.states()) == ([], [("amina, by mail", "given up")])

    def test_copies_side_by_side_send_each_notice_once(self, clinic):
        def work(_):
            plan_notices(clinic.context, "north")
            while send_notice(clinic.context, "north", "mail"):
                pass

        clinic.upload(emergency(), emergency("b", "Punat"))
        clinic.time += timedelta(seconds=3)
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(work, range(4)))
        assert clinic.wait() == [*TOLD, ("bisi", "1 urgent flag at Punat")]

    def test_sms_and_chats_are_told_like_staff_and_no_address_is_stored(self, empty):
        with Receiver() as gateway:
            url = f"json://{gateway.address}/hush"
            chats = [
                {"district": "north", "facility": "kalai", "url": f"{url}/kalai"},
                {"district": "north", "facility": "Kalay", "url": f"{url}/misspelt"},
                {"district": "north", "role": "admin", "url": f"{url}/admins"},
                {"district": "south", "facility": "Kalai", "url": f"{url}/south"},
            ]
            empty.restart(mail_url=None, sms_url=f"{url}/{{phone}}", chats=chats)
            empty.hire("amina", "clinician", "Kalai", phone="+1 202 555 0100")
            empty.hire("no-phone", "clinician", "Kalai")
            empty.upload(emergency())
            empty.wait()
            empty.wait(minutes=30)
        link = f"{SITE}/worklist?level=urgent&facility=Kalai"
        assert sorted((post.path, post.json["message"]) for post in gateway.posts) == [
            ("/hush/12025550100", f"{ONE}. {link}"),
            ("/hush/admins", f"Not yet acknowledged: {ONE}.\n{link}"),
            ("/hush/kalai", f"{ONE}.\n{link}"),
        ]
        assert empty.overview().chats_without_facility == ["chat of Kalay"]
        stored = str(empty.rows(tables.notices))
        assert "hush" not in stored and "5550100" not in stored
