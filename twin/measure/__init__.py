"""Measurements by chainage, and findings against limits."""
