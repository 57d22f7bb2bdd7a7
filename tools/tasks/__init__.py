"""The logic of this repository's nox sessions. It runs beside nox, so it imports only what nox brings with it."""
