"""A learner's own folder: which exercises it has, their starters, and how far each has come."""
