"""What holds embedded holds on the stack."""

from tests.pipeline_suite import PipelineSuite
from tests.store_suite import StoreSuite


class TestStoreOnPostgreSQL(StoreSuite):
    pass


class TestPipelineOnTheStack(PipelineSuite):
    pass
