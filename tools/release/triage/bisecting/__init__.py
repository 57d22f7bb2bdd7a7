"""Finding the commit that broke a test on the trunk, and reverting it."""
