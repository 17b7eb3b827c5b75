"""What a Location does on a disk, and what it does in an object store."""
