"""Carrying a fix's own edits onto another version of the code. These are pure functions, which know nothing of git.

Three versions of a file have the same names throughout: `base` is the trunk's before the fix, `fix` is the trunk's
after it, and `branch` is the one that is to receive it.
"""
