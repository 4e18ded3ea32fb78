"""Active tests of a host, and readers of what test tools print."""
