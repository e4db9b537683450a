"""One module for each subcommand of `rnnlab`."""
