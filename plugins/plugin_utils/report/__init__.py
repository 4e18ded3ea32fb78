"""The records, as people and scripts read them."""
