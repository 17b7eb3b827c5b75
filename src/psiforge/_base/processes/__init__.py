"""The threads, signals and servers of this machine, and keeping them private."""
