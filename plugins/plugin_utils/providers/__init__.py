"""What repairs a host from outside: its BMC."""
