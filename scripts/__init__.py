"""Programs that rebuild the files which ship with the package."""
