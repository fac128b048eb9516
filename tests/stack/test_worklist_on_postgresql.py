from tests.access.worklist_suite import WorklistSuite


class TestOnPostgresql(WorklistSuite):
    pass
