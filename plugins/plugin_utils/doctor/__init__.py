"""Checks that everything a repair needs is in place. None of them changes anything."""
