"""The twin folder on disk. twin.json names the epochs, ledger.json holds identity, and all else is derived."""
