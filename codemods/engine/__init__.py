"""The loop: observe the kernels, propose edits, verify them, and keep those that hold."""
