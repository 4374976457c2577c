"""ChronoR and its training."""
