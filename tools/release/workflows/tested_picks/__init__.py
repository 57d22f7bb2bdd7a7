"""`pick --test`: running a fix's own tests on the branch, without the fix and with it."""
