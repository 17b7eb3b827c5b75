"""A regular package, since f90nml installs one named `tests` that would hide a namespace."""
