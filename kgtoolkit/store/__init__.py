"""The graph: names once, facts as integer arrays, times in true order."""
