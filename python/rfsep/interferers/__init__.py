"""Models of digital interferers, which find their own structure and follow no one standard."""
