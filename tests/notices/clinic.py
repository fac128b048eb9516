"""A district with staff and a mail server, whose clock and deliveries are in the test's hands."""

import dataclasses
from datetime import timedelta

import pytest

from screenline.bootstrap import bootstrap
from screenline.care.staff import Person
from screenline.clock import system_clock
from screenline.settings import Settings
from screenline.store.access import staff
from screenline.usecases.accounts.staff import invite
from screenline.usecases.notices.planning import plan_notices
from screenline.usecases.notices.sending import notices_due, send_notice
from screenline.usecases.notices.state import read_overview
from screenline.usecases.notices.switching import switch_notices
from tests.notices.receivers import MailServer
from tests.store.steps import Steps, with_settings
from tests.system import SEVERE

SITE = "https://screenline.example.org"


def emergency(record_id="a", facility="Kalai", **more):
    return SEVERE | {"record_id": record_id, "facility": facility} | more


def hire(context, admin, name, role="clinician", *facilities, phone=None, joined=True):
    """With no mail of invitation. Her address is her name at example.org."""
    quiet = dataclasses.replace(context, settings=context.settings.model_copy(update={"mail_url": None}))
    [her] = invite(quiet, admin, [Person(f"{name}@example.org", name, role, facilities, phone)]).people
    if joined:
        with context.db.write() as connection:
            staff.update(connection, her.token, password="the hash of a password")
    return her.token


class Clinic(Steps):
    """Its clock stands still between calls of `wait`."""

    def __init__(self, context, mail):
        self.time, self.mail, self._read = system_clock(), mail, 0
        super().__init__(dataclasses.replace(context, now=lambda: self.time), "north")

    def restart(self, **settings):
        parsed = Settings(**settings)
        self.context = with_settings(self, **{name: getattr(parsed, name) for name in settings}).context
        switch_notices(self.context)

    def hire(self, name, role="clinician", *facilities, **more):
        return hire(self.context, self.admin, name, role, *facilities, **more)

    def plan(self, seconds=3, **more):
        self.time += timedelta(seconds=seconds, **more)
        plan_notices(self.context, self.district)

    def wait(self, seconds=3, **more):
        """Move the clock on, and deliver what is due. Returns who got which new subjects."""
        self.plan(seconds, **more)
        for district, channel in notices_due(self.context):
            while send_notice(self.context, district, channel):
                pass
        new, self._read = self.mail.mails[self._read :], len(self.mail.mails)
        return sorted((mail.to[0].partition("@")[0], mail.subject) for mail in new)

    def overview(self):
        return read_overview(self.context, self.admin)

    def states(self):
        return [(notice.to, notice.state) for notice in self.overview().notices]


class WithClinic:
    """It needs a `database` fixture."""

    @pytest.fixture
    def empty(self, database):
        """With no staff."""
        context = bootstrap(Settings(database_url=database))
        with MailServer() as mail:
            clinic = Clinic(context, mail)
            clinic.restart(mail_url=mail.url, public_url=SITE)
            yield clinic
        context.db.close()

    @pytest.fixture
    def clinic(self, empty):
        empty.amina = empty.hire("amina", "clinician", "Kalai")
        empty.hire("bisi", "clinician", "Punat")
        empty.hire("doctor", "clinician")
        empty.hire("chief", "admin")
        empty.hire("clerk", "uploader", "Kalai")
        return empty
