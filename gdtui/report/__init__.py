"""Results as text: what `gdtui run` prints, and what the app saves."""
