"""One module per subcommand, each of which defines a `COMMAND`.

`--help` imports all of them, so they reach the numeric libraries only from within `run_command`.
"""
