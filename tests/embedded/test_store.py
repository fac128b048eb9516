import pytest

from tests.store_suite import StoreSuite


@pytest.fixture
def database(tmp_path):
    return f"sqlite:///{tmp_path / 'screenline.db'}"


class TestOnSqlite(StoreSuite):
    pass
