"""Standardizing, metrics, and distances that are computed only when they are needed."""
