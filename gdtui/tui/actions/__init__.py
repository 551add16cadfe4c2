"""The actions behind keys and menu items, by subject. Each takes the session as its first argument."""
