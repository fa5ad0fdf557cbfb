"""Checking and timing implementations on a GPU."""
