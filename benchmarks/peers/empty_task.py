"""What a Celery task for each row costs before it does any work."""

import os

import redis
from celery import Celery

app = Celery(broker=os.environ.get("SCREENLINE_REDIS_URL"))
app.conf.task_ignore_result = True


@app.task(name="nothing")
def nothing(row: int) -> None:
    pass


@app.task(name="last")
def last() -> None:
    redis.Redis.from_url(app.conf.broker_url).rpush("ended", 1)
