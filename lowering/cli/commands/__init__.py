"""One module for each `memref-check` command, with `add_arguments` and `run`."""
