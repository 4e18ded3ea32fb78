"""The check that runs on a host just before a job, as a program of its own."""
