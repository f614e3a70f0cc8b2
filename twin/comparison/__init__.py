"""Change between two clouds, point by point."""
