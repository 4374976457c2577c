"""Filtered ranking and its metrics, the same for every predictor."""
