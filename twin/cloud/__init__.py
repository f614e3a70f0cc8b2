"""Points in tiles on disk, neighbour searches, and the ground."""
