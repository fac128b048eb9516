import pytest

from screenline.bootstrap import bootstrap
from screenline.settings import Settings
from screenline.sources import fhir_server, pulling
from screenline.sources.kinds import dhis2, kobo, odk, redcap
from tests.sources.pulled import SECRET_ENV, Pulled
from tests.store.steps import Steps


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    context = bootstrap(Settings(home=tmp_path_factory.mktemp("home")))
    yield context
    context.db.close()


@pytest.fixture(autouse=True)
def no_earlier_sessions(monkeypatch):
    """A stand-in may get the port of an earlier one, whose session it does not know."""
    monkeypatch.setattr(odk, "_sessions", {})


@pytest.fixture
def steps(context):
    """A district of its own."""
    return Steps(context)


@pytest.fixture
def source(registry, steps, tmp_path, monkeypatch):
    """It pulls `registry` three records to a page, and five or six to an upload."""
    for kind in (dhis2, kobo, odk, redcap, fhir_server):
        monkeypatch.setattr(kind, "PAGE", 3)
    monkeypatch.setattr(pulling, "UPLOAD_RECORDS", 5)
    monkeypatch.setattr(redcap, "PACE", 0)
    monkeypatch.setenv(SECRET_ENV, registry.secret)
    return Pulled(steps, tmp_path, registry.keys).add()
