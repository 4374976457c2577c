"""Files, frames and named data sets become a Graph."""
