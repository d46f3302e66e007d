"""The functions that rules write into users' files.

Each stands alone, but for the usual aliases (`jnp`, `lax`, ...) and other helpers. It
is written without its annotations, in the file's style. A first parameter `op` is the
function that the user called; in a helper named `_op_...` it is replaced by that
function. What follows `__` in a name only tells variants apart here.

A helper hands every dtype and rank that it is not about back to `op`, so that other
callers trace exactly as before.
"""
