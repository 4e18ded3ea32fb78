"""Rounds of tests that run for hours or days, apart from the connection that started them."""
