"""Extraction in three steps: read shards independently, settle what spans them, publish the tables."""
