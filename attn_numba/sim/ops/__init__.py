"""What a thread can do: load, store, wait and shuffle, each checked and counted."""
