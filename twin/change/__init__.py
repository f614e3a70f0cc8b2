"""What a later survey changes in a twin."""

from twin.change.evidence import Evidence
from twin.change.gather import gather_evidence
from twin.change.merge import Update, update
from twin.change.names import highest_numbers

__all__ = ["Evidence", "Update", "gather_evidence", "highest_numbers", "update"]
