"""Synonymous properties, found by comparing the rules that define them."""
