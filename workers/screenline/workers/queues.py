"""Celery's queues on Redis, one for each study. A task carries only a batch's id, and may be lost or repeated."""

import logging

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from screenline.broker.topics import BULK
from screenline.errors import Refused
from screenline.settings import Settings

SCORE = "screenline.score"
LONG_QUEUE = 2_000
PRIORITY_STEP = 3
"""On Redis, Celery has the priorities 0, 3, 6 and 9, and serves the lowest first."""

log = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Celery:
    if not settings.redis_url:
        raise Refused("the stack needs SCREENLINE_REDIS_URL, such as redis://:PASSWORD@localhost:6379/0")
    app = Celery("screenline", broker=settings.redis_url.get_secret_value(), set_as_current=False)
    app.conf.update(
        broker_transport_options={
            "global_keyprefix": "screenline:",
            "socket_timeout": 5,
            "socket_connect_timeout": 3,
            "socket_keepalive": True,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        task_ignore_result=True,
        # The sweeper, not a late acknowledgement, brings back what a dying worker held.
        task_acks_late=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


class Queues:
    """While Redis is away nothing is queued and nothing is raised: the batch falls due again."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)

    def add(self, study: str, batch: int, lane: int) -> None:
        try:
            self._app.send_task(
                SCORE, (batch, lane), queue=study, priority=lane * PRIORITY_STEP, ignore_result=True
            )
        except (OperationalError, RedisError):
            log.warning("Redis is away, so the batch waits", extra={"study": study, "batch": batch})

    def add_due(self, study: str, batch: int) -> None:
        """A long queue is left alone, or it would grow without end while its workers are down."""
        if self.length(study) < LONG_QUEUE:
            self.add(study, batch, BULK)

    def length(self, study: str) -> int:
        try:
            with self._app.pool.acquire(block=True) as connection:
                connection.ensure_connection(max_retries=0)
                return connection.default_channel.queue_declare(study).message_count
        except (OperationalError, RedisError):
            return 0
