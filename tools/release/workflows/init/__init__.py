"""`init`: learning how a project has released before, and writing that down as settings."""
