"""The entry point of `python -m gdtui`."""

from gdtui.cli import main

raise SystemExit(main())
