"""Modal interactions that capture the arrow keys until Escape ends them."""
