"""A typed formula, such as 0.1w^2 + 2b^2, as an objective. Importing `objective` loads sympy, which is slow."""
