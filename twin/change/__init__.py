"""What a later survey changes in a twin."""

from twin.change.evidence import Evidence
from twin.change.gather import gather_evidence
from twin.change.merge import Update, update

__all__ = ["Evidence", "Update", "gather_evidence", "update"]
