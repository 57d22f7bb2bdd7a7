"""What a pull request needs beside review and CI: labels, a linked issue, and a contributor agreement or sign-off."""
