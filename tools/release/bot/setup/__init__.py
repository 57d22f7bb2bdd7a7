"""Setting the bot up: `workflow` writes what runs it, and `doctor` says what is still missing."""
