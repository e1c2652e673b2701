"""`python -m compositor` is the `render-enhanced` command."""

from compositor.cli.main import main

raise SystemExit(main())
