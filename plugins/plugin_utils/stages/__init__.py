"""What the action plugins share: reading the policy, looking at a host, and passing the gate."""
