"""One script for each program that the benchmark times, run by that program's own Python."""
