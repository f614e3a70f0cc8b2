"""The twin folder on disk. twin.json names the epochs, epochs/ holds them, and all else is derived from those."""
