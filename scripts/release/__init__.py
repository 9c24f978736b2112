"""Builds what a release consists of. release.mk runs the steps, which __main__.py names."""
