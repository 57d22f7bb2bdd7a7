"""A file for each rule. A rule for regions gives a region's new lines, or None if it does not apply."""
