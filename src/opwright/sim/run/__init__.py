"""Runs what was built in a child process, and reads its results and findings."""
