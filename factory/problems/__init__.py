"""The kinds of case that datasets hold and models learn."""
