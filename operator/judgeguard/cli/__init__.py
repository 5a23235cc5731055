"""The command line. A command is flags in, one call, and a rendering out."""
