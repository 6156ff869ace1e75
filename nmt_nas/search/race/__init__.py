"""Races: most children run briefly, and the best are promoted, up to the final budget."""
