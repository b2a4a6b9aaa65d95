"""Gradle projects."""

from sluice.init.files import Files
from sluice.init.recipe import Check, InstallSteps, Recipe


def recipe(files: Files) -> Recipe | None:
    # A project with both builds would run the same tests twice.
    if not files.matching(r"(build|settings)\.gradle(\.kts)?") or files.among("pom.xml"):
        return None
    wrapper = files.wrapper("gradlew")
    # A daemon would be shared between runs, and is ended with the run that started it.
    gradle = f"{wrapper or 'gradle'} --no-daemon"
    test = Check(f"{gradle} check", narrower=f"{gradle} test")
    return Recipe("gradle", {"test": test}, InstallSteps(() if wrapper else ("gradle",)))
