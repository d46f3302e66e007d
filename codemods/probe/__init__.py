"""Runs the user's code, the compilers and the interpreters, in worker processes.

This is the only package that imports JAX. The rest of pallas-fix imports `protocol` from it and
nothing else. It needs only JAX and NumPy, so that it can run in a project's own environment.
"""
