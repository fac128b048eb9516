"""The use cases, driven by hand in any order. The tests here run on SQLite, and in tests/postgres."""

import csv
import dataclasses
import io
import json
import uuid
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
import sqlalchemy as sa

from screenline.bootstrap import bootstrap
from screenline.care.access import Caller
from screenline.formats.writers.results import encode_problems
from screenline.messages import BatchScored, BatchSubmitted
from screenline.settings import Settings
from screenline.studies.loading import parse_study
from screenline.usecases.admin import erasure, models, withdrawal
from screenline.usecases.admin.access import create_token, identify_token
from screenline.usecases.care import downloads, visits, worklist
from screenline.usecases.care.actions import act_on_flags
from screenline.usecases.intake.accept import accept_upload
from screenline.usecases.intake.check import check_upload
from screenline.usecases.intake.files import MappingFile, SentFiles
from screenline.usecases.intake.progress import read_progress
from screenline.usecases.intake.reading import UploadRequest
from screenline.usecases.pipeline import rescoring
from screenline.usecases.pipeline.scoring import score_batches
from screenline.usecases.pipeline.storing import store_batches
from screenline.usecases.pipeline.writing import write_results
from screenline.workers import schedule
from tests.system import VITALS, WELL

RAISED = WELL | {"diastolic_bp": 92}
UNSCORED = WELL | {"age": None}
FEVER = WELL | {"body_temp": 38.0}


def visit(values, record_id="a", **more):
    return values | {"record_id": record_id} | more


def pressure(systolic, diastolic, **more):
    return WELL | {"systolic_bp": systolic, "diastolic_bp": diastolic} | more


def days_ago(days):
    return str(datetime.now(UTC).date() - timedelta(days))


class Steps:
    """One district's view, with each hand-over in the test's hands."""

    def __init__(self, context, district=None):
        self.context, self.db, self.catalog = context, context.db, context.catalog
        self.district = district or uuid.uuid4().hex
        self.admin = Caller(1, self.district, "admin", "admin")

    def limited_to(self, *facilities):
        """The same district, as someone who may do everything, but only at these facilities."""
        limited = Steps(self.context, self.district)
        token = create_token(self.context, self.admin, "admin", facilities=facilities)
        limited.admin = identify_token(self.context, token)
        return limited

    def request(self, rows, mapping=None, study=VITALS):
        """Rows are records, or one file's bytes. A mapping is a name, or a name and a text."""
        content = rows[0] if rows and isinstance(rows[0], bytes) else json.dumps(rows).encode()
        chosen = mapping and MappingFile(*((mapping, "") if isinstance(mapping, str) else mapping))
        return UploadRequest(self.admin, study, SentFiles([io.BytesIO(content)], chosen, "visits.json"))

    def submit(self, *rows, **how):
        messages = []
        self.last = accept_upload(self.context, self.request(rows, **how), messages.extend)
        return [BatchSubmitted.decode(message.encode()) for message in messages]

    def store(self, messages):
        return store_batches(self.context, messages) if messages else []

    def score(self, ids):
        messages = []
        score_batches(self.context, ids, messages.append, lease=0)
        return [BatchScored.decode(message.encode()) for message in messages]

    def write(self, messages):
        for message in messages:
            write_results(self.context, message)

    def upload(self, *rows, **how):
        self.write(self.score(self.store(self.submit(*rows, **how))))
        return self.progress()

    def check(self, *rows, **how):
        return check_upload(self.context, self.request(rows, **how))

    def sweep(self):
        due = []
        running = schedule.sweep(self.context, lambda _, batch: due.append(batch))
        self.write(self.score(due))
        return running

    def rescore(self, everything=False, study=VITALS):
        run = rescoring.start_rescoring(self.context, study, everything)
        while self.sweep():
            pass
        return {
            name: count for name, count in rescoring.rescoring_report(self.context, run)[0].items() if count
        }

    def progress(self, upload=None):
        return read_progress(self.context, self.admin, upload.id if upload else self.last)

    def results(self, upload=None):
        parts, _ = downloads.upload_results(self.context, self.admin, upload.id if upload else self.last)
        return [row for part in parts for row in part.to_pylist()]

    def problem_rows(self, upload):
        text = b"".join(encode_problems(*downloads.problem_rows(self.context, self.admin, upload.id)))
        return list(csv.DictReader(io.StringIO(text.decode("utf-8-sig"))))

    def flags(self, **filters):
        return worklist.list_flags(self.context, self.admin, worklist.Wanted(**filters), None, 1000)[0]

    def listed(self, **filters):
        return [(flag.record_id, flag.flag) for flag in self.flags(**filters)]

    def worklist(self, size=50, cursor=None, **filters):
        return worklist.read_worklist(self.context, self.admin, worklist.Wanted(**filters), cursor, size)

    def lines(self, size=50, cursor=None, **filters):
        page = self.worklist(size, cursor, **filters)
        return page.lines + (self.lines(size, page.next, **filters) if page.next else [])

    def act(self, flag, action, note="", **more):
        return act_on_flags(self.context, self.admin, {flag.id: flag.edition}, action, note, **more)[flag.id]

    def close_flags(self):
        for flag in self.flags():
            self.act(flag, "close")

    def record(self, record_id="a", study=VITALS):
        """Its one visit."""
        [found] = visits.read_record(self.context, self.admin, study, record_id)
        return found

    def answers(self, record_id="a"):
        return self.record(record_id).revisions[0].answers

    def withdraw(self, upload, **how):
        return withdrawal.withdraw_upload(self.context, self.admin, upload.id, **how)

    def erase_person(self, subject_id, *sources):
        return erasure.erase(self.context, self.admin, erasure.Person(subject_id), sources)

    def erase_record(self, record_id, observed_at=None, *sources):
        return erasure.erase(
            self.context, self.admin, erasure.Record(VITALS, record_id, observed_at), sources
        )

    def rows(self, table, **filters):
        with self.db.read() as connection:
            query = sa.select(table).filter_by(**filters).order_by(*table.primary_key)
            return connection.execute(query).all()

    def sql(self, query):
        with self.db.read() as connection:
            return [tuple(row) for row in connection.execute(sa.text(query))]

    def change_study(self, old, new):
        text = self.catalog.serving(VITALS).study.text
        assert old in text
        models.add_study(self.context, parse_study(text.replace(old, new)))

    def variant(self, **changes):
        model = self.catalog.model(self.catalog.serving(VITALS).models["maternal_risk"])
        return dataclasses.replace(model, manifest=msgspec.structs.replace(model.manifest, **changes))

    def promote(self, **changes):
        model = self.variant(**changes)
        models.add_model(self.context, model)
        models.promote_model(self.context, VITALS, model.version)
        return model.version


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


class WithSteps:
    """It needs a `database` fixture."""

    @pytest.fixture
    def steps(self, database):
        context = bootstrap(Settings(database_url=database))
        yield Steps(context)
        context.db.close()


def with_settings(steps, **changes):
    """The same district, under other settings."""
    context = dataclasses.replace(steps.context, settings=steps.context.settings.model_copy(update=changes))
    return Steps(context, steps.district)


def later(steps, **time):
    """The same district, with the clock moved on."""
    context = dataclasses.replace(steps.context, now=lambda: steps.context.now() + timedelta(**time))
    return Steps(context, steps.district)
