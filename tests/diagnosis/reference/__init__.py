"""A reference implementation that verifies `gdtui run`. It shares no arithmetic with gdtui."""
