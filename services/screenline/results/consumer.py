"""The results service's end of Kafka: writes what the workers publish."""

from contextlib import suppress

from screenline.bootstrap import Context
from screenline.broker.client import Broker
from screenline.broker.consumer import Consumer, Letter
from screenline.broker.topics import RESULTS
from screenline.errors import Refused
from screenline.messages import BatchScored
from screenline.store import batches


def results_consumer(context: Context, broker: Broker) -> Consumer:
    def write(letter: Letter) -> None:
        context.write_results(BatchScored.decode(letter.value))

    def fail_its_batches(letter: Letter, why: str) -> None:
        """Or the sweeper would have them scored again, for ever. An unreadable message names none."""
        with suppress(Refused):
            ids = BatchScored.decode(letter.value).batches
            batches.set_aside(context.db, ids, f"its results could not be written: {why}")

    return Consumer(context, broker, RESULTS, write, fail_its_batches)
