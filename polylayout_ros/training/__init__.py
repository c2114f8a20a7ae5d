"""Training the network on scenes with truth."""
