"""The rungs: one file each, holding the kernel and, below it, how it is launched."""
