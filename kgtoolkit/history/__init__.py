"""Prediction from the events around a query: temporal rules, and a network that weighs them."""
