"""Maven projects."""

from sluice.init.files import Files
from sluice.init.recipe import Check, InstallSteps, Recipe


def recipe(files: Files) -> Recipe | None:
    if not files.among("pom.xml"):
        return None
    wrapper = files.wrapper("mvnw")
    maven = f"{wrapper or 'mvn'} --batch-mode"
    # `verify` also runs the integration tests, and the linters that the project has bound to it.
    test = Check(f"{maven} verify", narrower=f"{maven} test")
    return Recipe("maven", {"test": test}, InstallSteps(() if wrapper else ("mvn",)))
