"""The interactive front end: `session` holds the state, `app` connects it to Textual, and `launch` runs the app."""
