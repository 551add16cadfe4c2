"""Renders figure descriptions with matplotlib, the optional extra `figures`. Import its modules lazily."""
