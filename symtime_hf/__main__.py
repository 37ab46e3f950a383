"""`python -m symtime_hf`, which is also how `accelerate launch -m` starts the command."""

from symtime_hf.cli import main

raise SystemExit(main())
