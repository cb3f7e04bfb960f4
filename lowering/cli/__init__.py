"""The two commands: arguments in, reports out."""
