"""The dashboard: static pages made from triage's history, git and rlbench's history."""
