"""The papers' studies: their data, what one trial does, and their tables."""
