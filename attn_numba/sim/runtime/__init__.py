"""A launch from start to finish, and the host code around it."""
