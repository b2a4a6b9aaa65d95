"""Go modules and workspaces."""

from sluice.init.files import Files, can_run
from sluice.init.recipe import Check, InstallSteps, Recipe


def recipe(files: Files) -> Recipe | None:
    if not files.among("go.work", "go.mod"):
        return None
    # `./...` stops at the edge of a module.
    packages = "$(go list -m -f '{{.Path}}/...')" if files.among("go.work") else "./..."
    checks = {}
    if "go vet" in files.automation():
        checks["vet"] = Check(f"go vet {packages}", optional=True)
    if files.matching(r"\.golangci\.(ya?ml|toml|json)"):
        options = "--fix=false --allow-parallel-runners"
        checks["lint"] = Check(f"golangci-lint run {options}", optional=True)
        if not can_run(files.root, "golangci-lint"):
            checks["lint"] = checks["lint"].without("golangci-lint is not on PATH")
    return Recipe("go", checks | {"test": Check(f"go test {packages}")}, InstallSteps(("go",)))
