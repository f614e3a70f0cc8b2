"""Model in, file out. Nothing here knows of points."""
