"""Gold labels from people: drawing a sample, its spreadsheets, agreement, and the gold splits."""
