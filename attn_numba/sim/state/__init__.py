"""The state of a running kernel: its memory, and who touched what in which order."""
