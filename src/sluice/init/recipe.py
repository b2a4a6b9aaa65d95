"""How to install and test one kind of project."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Check(NamedTuple):
    """A task that `init` proposes."""

    run: str
    optional: bool = False
    """Not a test, so it is left out if it fails on the target."""
    needs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    narrower: str | None = None
    """A command that runs a part of it, to try if the target fails the whole."""
    left_out: bool = False
    note: str | None = None
    """Why it is left out, or was narrowed."""
    tool: str | None = None
    """A package that is installed only for this check."""

    def without(self, reason: str) -> "Check":
        return self._replace(left_out=True, note=f"Left out: {reason}.")


class InstallSteps(NamedTuple):
    """Lines of shell for the policy's `install` and `setup`."""

    programs: tuple[str, ...]
    """What has to be on PATH."""
    install: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    install_paths: tuple[str, ...] = ()
    """Files that `install` reads. The policy lists only those that are not defaults."""
    keep: tuple[str, ...] = ()


class Recipe(NamedTuple):
    kind: str
    checks: Mapping[str, Check]
    """Empty where a task runner describes them."""
    installation: InstallSteps
    runner: str | None = None
    fallback: "Recipe | None" = None
    """The same checks, installed in another way, to try if set-up fails on the target."""
    install_with: Callable[[list[str]], InstallSteps] | None = None
    """Given the tools that are still needed, returns the steps that install only those."""

    def with_checks(self, changed: Mapping[str, Check]) -> "Recipe":
        """Nothing stays installed for a check that is left out."""
        checks = {name: changed.get(name, check) for name, check in self.checks.items()}
        tools = [check.tool for check in checks.values() if check.tool and not check.left_out]
        return self._replace(
            checks=checks,
            installation=self.install_with(tools) if self.install_with else self.installation,
            fallback=self.fallback and self.fallback.with_checks(changed),
        )

    @property
    def has_tests(self) -> bool:
        return bool(self.runner) or not all(check.optional for check in self.checks.values())

    @property
    def is_used(self) -> bool:
        return bool(self.runner) or not all(check.left_out for check in self.checks.values())


def with_fallbacks(usual: Recipe, *others: Recipe) -> Recipe:
    """Each falls back on the next."""
    return usual._replace(fallback=with_fallbacks(*others)) if others else usual


def needs_whole_tree_if(condition: str) -> tuple[str, str]:
    """Lines that make `install` fail without .git, so that it is retried in the whole tree."""
    return (
        "# A package from a local folder needs its source. If install fails, it gets the tree.",
        f"if {condition}; then test -e .git; fi",
    )
