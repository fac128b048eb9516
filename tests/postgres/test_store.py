"""What holds on SQLite holds on PostgreSQL."""

from tests.store.test_admin import TestAdmin
from tests.store.test_any_order import TestAnyOrder
from tests.store.test_contacts import TestContacts
from tests.store.test_corrections import TestCorrections
from tests.store.test_database import TestDatabase
from tests.store.test_edit_times import TestEditTimes
from tests.store.test_erasure import TestErasure
from tests.store.test_facilities import TestFacilities
from tests.store.test_facility_downloads import TestFacilityDownloads
from tests.store.test_flags import TestFlags
from tests.store.test_hidden_emergencies import TestHiddenEmergencies
from tests.store.test_models import TestModels
from tests.store.test_old_dates import TestOldDates
from tests.store.test_plain_rows import TestPlainRows
from tests.store.test_registers import TestRegisters
from tests.store.test_reused_ids import TestReusedIds
from tests.store.test_same_findings import TestSameFindings
from tests.store.test_sources import TestSources
from tests.store.test_taking_a_facility import TestTakingAFacility
from tests.store.test_upgrade import TestUpgrade
from tests.store.test_withdrawal import TestWithdrawal
from tests.store.test_work import TestWork
from tests.store.test_worklist import TestWorklist

__all__ = [
    "TestAdmin",
    "TestAnyOrder",
    "TestContacts",
    "TestCorrections",
    "TestDatabase",
    "TestEditTimes",
    "TestErasure",
    "TestFacilities",
    "TestFacilityDownloads",
    "TestFlags",
    "TestHiddenEmergencies",
    "TestModels",
    "TestOldDates",
    "TestPlainRows",
    "TestRegisters",
    "TestReusedIds",
    "TestSameFindings",
    "TestSources",
    "TestTakingAFacility",
    "TestUpgrade",
    "TestWithdrawal",
    "TestWork",
    "TestWorklist",
]
