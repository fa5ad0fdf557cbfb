"""A GPU on the CPU: runs a kernel, finds its bugs and counts its costs."""
