"""Files and folders, on a disk or in an object store, and the workspace."""
