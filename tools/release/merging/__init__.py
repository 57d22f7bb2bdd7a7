"""Merge rules and the merge queue, as far as they can be decided without CI. `workflows.merges` carries them out."""
