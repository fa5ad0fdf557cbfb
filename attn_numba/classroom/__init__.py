"""A class, from the hand-out to the gradebook."""
