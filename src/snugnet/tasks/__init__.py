"""Built-in tasks: a space, a cost and an evaluate each."""
