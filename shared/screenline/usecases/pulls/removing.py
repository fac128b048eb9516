"""Removes the visits that their registry has deleted or rejected, and takes their flags back."""

from collections import Counter
from collections.abc import Mapping

import sqlalchemy as sa

from screenline.store.access import audit
from screenline.store.care import flags
from screenline.store.care.events import Cause
from screenline.store.engine import locks
from screenline.store.engine.dialects import Among
from screenline.store.pipeline import batches
from screenline.store.records.removing import withdrawal
from screenline.store.registries import written
from screenline.store.tables import visits
from screenline.usecases.pipeline.flagging import Flagging, TakesBack
from screenline.usecases.pulls.claims import Claim

MOST_MISSING = 10
"""More records than this that vanish together, with no word from the registry, are taken for lost rights."""
MISSING = "vanished from the registry at once, as if its account had lost rights, so nothing is removed here"

_MARK = visits.update().where(Among(visits.c.id, "ids"))


def remove_visits(claim: Claim, connection: sa.Connection, removals: Mapping[int, str]) -> None:
    """`removals` says of each visit how it was removed. The caller holds the locks on visits and on results.

    An urgent flag stays, marked, and so does one that someone has acted on.
    """
    context, district, study = claim.context, claim.source.district, claim.source.study
    flagging = Flagging(context, connection, district, study, Cause(context.now()))
    for how in sorted(set(removals.values())):
        ids = [visit for visit in removals if removals[visit] == how]
        withdrawal.empty(connection, ids)
        connection.execute(_MARK, {"ids": ids, "removed_as": how})
        found = connection.execute(flags.OF_VISITS, {"ids": ids}).all()
        # The registry may give the id to someone else, whom a decision on these values must not hide.
        flags.mark_withdrawn(connection, [flag.id for flag in found if flag.state == "closed"])
        flagging.take_back(
            TakesBack([flag.id for flag in found if flag.state != "closed"], f"{how} at source")
        )
        batches.outdate_counts(connection, district, study)
        audit.record(connection, claim.caller, f"visits {how} at their source", context.now(), study, ids)
    claim.count(connection, Counter(removed=len(removals)))


def missing_records(claim: Claim) -> set[str]:
    """The ids of the records that have visits here, and that the full pass has not met."""
    ledger, full_pass = claim.ledger, claim.source.full_pass
    with claim.context.db.read() as connection:
        if not ledger.size(connection, not_seen_in=full_pass):
            return set()
        return {one for one, entry in ledger.with_visits(connection) if entry.full_pass < full_pass}


def end_full_pass(claim: Claim, missing_means_deleted: bool, confirmed: bool) -> None:
    """An account that has lost rights sees fewer records, or none. That must not empty a worklist."""
    ledger, source, missing = claim.ledger, claim.source, missing_records(claim)
    kept = list(map(ledger.key, missing))
    with claim.writing(locks.visits(source.district), locks.results(source.district)) as connection:
        seen = ledger.size(connection) - ledger.size(connection, not_seen_in=source.full_pass)
        too_many = len(missing) > min(MOST_MISSING, seen)
        if confirmed or (missing_means_deleted and not too_many):
            remove_visits(claim, connection, dict.fromkeys(ledger.visits_of(connection, missing), "deleted"))
            kept = []
        ledger.change(connection, kept, doubt=MISSING if too_many else None)
        ledger.forget_unseen(connection, source.full_pass, but=kept)
        written.tidy(connection, source.id)
        claim.change(connection, resume=None, passed_at=claim.context.now(), backfilled=True)
