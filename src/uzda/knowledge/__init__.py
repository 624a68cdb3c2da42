"""Finding the right text among many."""
