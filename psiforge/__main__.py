"""python -m psiforge."""

from psiforge.cli import main

raise SystemExit(main())
