"""The user's files: finding, reading, understanding, editing and committing them.

Reading uses `ast`, which is fast. libcst and GitPython are imported only when there is something
to edit or commit.
"""
