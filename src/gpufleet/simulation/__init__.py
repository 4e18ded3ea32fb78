"""Trying a policy: the real `decide`, on a made-up fleet and a made-up clock."""
