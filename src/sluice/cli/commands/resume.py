"""Release a paused target."""

from functools import partial

from sluice.cli.commands import pause

configure = pause.configure
run = partial(pause.run, paused=False)
