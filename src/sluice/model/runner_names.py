"""The runners that a policy can name, and the module that implements each."""

RUNNERS = {
    "tasks": "sluice.runners.builtin",
    "command": "sluice.runners.builtin",
    "moon": "sluice.runners.moon.runner",
    "turbo": "sluice.runners.turbo.runner",
    "nx": "sluice.runners.nx.runner",
}
