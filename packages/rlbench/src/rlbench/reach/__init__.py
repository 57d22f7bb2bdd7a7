"""`--affected`: which benchmarks a change can reach. Whatever cannot be ruled out is taken to be reached."""
