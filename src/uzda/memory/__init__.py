"""What an agent keeps from one conversation to the next."""
