"""From points to shapes."""
