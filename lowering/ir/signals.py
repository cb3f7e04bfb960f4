"""The signals that end a run. Apart from `children`, whose imports would slow every start."""

import signal

# SIGIO tells a command's worker that the command was killed.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGIO)
