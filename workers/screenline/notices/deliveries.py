"""The periodic job that finds what is to be delivered. It waits for no gateway."""

from functools import partial

import msgspec

from screenline.gateways import check_gateways
from screenline.notices.lanes import Lanes
from screenline.usecases.context import Context
from screenline.usecases.notices import feeds
from screenline.usecases.notices.planning import NOTICES, districts_to_plan, plan_notices
from screenline.usecases.notices.recipients import notices_are_on
from screenline.usecases.notices.sending import notices_due, send_notice
from screenline.usecases.notices.switching import switch_notices, turn_off

SENDERS = 4
"""For one channel of one district, so that an upload for all its facilities is soon told."""


class Deliveries:
    """Creating it refuses a gateway's address that cannot be read, and marks where each new reader begins."""

    def __init__(self, context: Context) -> None:
        self.context, self._lanes, settings = context, Lanes(), context.settings
        check_gateways(settings)
        self._off_at = switch_notices(context)
        self._webhooks = {(feeds.reader_of(one), one.district): one for one in settings.webhooks}
        for reader, district in self._webhooks:
            feeds.begin_reading(context, reader, district)
        self._topic = _topic(context) if settings.kafka_servers else None

    def step(self) -> None:
        context, telling = self.context, notices_are_on(self.context.settings)
        if self._off_at and self._off_at <= context.now():
            turn_off(context)
            self._off_at = None
        if not (telling or self._webhooks or self._topic):
            return
        behind = feeds.readers_behind(context)
        for reader, district in behind:
            if deliver := self._deliver_to(reader, district):
                self._lanes.start(
                    (reader, district), partial(feeds.deliver_events, context, reader, district, deliver)
                )
        if telling:
            self._tell({district for reader, district in behind if reader == NOTICES})

    def _deliver_to(self, reader: str, district: str) -> feeds.Deliver | None:
        if webhook := self._webhooks.get((reader, district)):
            return partial(feeds.post_events, self.context, webhook)
        return self._topic if reader == feeds.TOPIC else None

    def _tell(self, with_new_events: set[str]) -> None:
        context = self.context
        for district in with_new_events | districts_to_plan(context):
            self._lanes.start((NOTICES, district), partial(plan_notices, context, district))
        for district, channel in notices_due(context):
            for sender in range(SENDERS):
                self._lanes.start(
                    (channel, district, sender), partial(send_notice, context, district, channel)
                )


def _topic(context: Context) -> feeds.Deliver:
    from screenline.broker.client import Broker

    broker = Broker(context.settings)
    return lambda found: broker.send_events(found[0].district, list(map(msgspec.json.encode, found)))
