"""The detectors: from a survey's points to tracks, and to the shapes beside and over them."""
