"""Interference: generated emitters, and the playback of those and of recordings."""
