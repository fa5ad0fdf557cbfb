"""What both front ends lower a kernel to: steps, and the values and addresses that they work on."""
