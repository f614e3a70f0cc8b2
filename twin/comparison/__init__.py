"""Change detection between two clouds, point by point: M3C2, C2C, C2M, DEM of difference and visibility."""
