"""The panes, which read runs only through `RunView`."""
