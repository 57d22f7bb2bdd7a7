"""The front door for GitHub Actions. It reads an event and writes replies; `workflows` decides and does the rest."""
