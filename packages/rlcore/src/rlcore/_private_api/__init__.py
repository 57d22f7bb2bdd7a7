"""The only code that reaches into the private attributes of torch's and tensordict's objects.

When a new release of either breaks rlcore, look here first.
"""
