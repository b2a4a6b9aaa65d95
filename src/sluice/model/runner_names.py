"""The runners that a policy can name, and the module that implements each."""

RUNNERS = {
    "tasks": "sluice.runners.builtin.runner",
    "command": "sluice.runners.builtin.runner",
    "moon": "sluice.runners.moon.runner",
    "turbo": "sluice.runners.turbo.runner",
    "nx": "sluice.runners.nx.runner",
}
