import threading

from screenline.store.engine import turns
from screenline.store.engine.turns import Turns


def in_bulk(queue, order):
    def work():
        with queue.take(bulk=True):
            order.append("bulk")

    (thread := threading.Thread(target=work)).start()
    return thread


def test_bulk_work_does_not_come_between_the_turns_of_one_who_hurries():
    queue, order = Turns(), []
    with queue.hurry():
        bulk = in_bulk(queue, order)
        for step in ("first", "second"):
            bulk.join(0.05)
            with queue.take(bulk=step == "second"):
                order.append(step)
    bulk.join()
    assert order == ["first", "second", "bulk"]


def test_it_gives_way_only_for_a_time_and_never_shares_a_turn(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE", 0.01)
    queue, order = Turns(), []
    with queue.hurry():
        with queue.take():
            bulk = in_bulk(queue, order)
            bulk.join(0.1)
            order.append("small")
        bulk.join(10)
        assert order == ["small", "bulk"]
