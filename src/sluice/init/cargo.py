"""Rust projects."""

from sluice.init.files import Files
from sluice.init.recipe import Check, InstallSteps, Recipe


def recipe(files: Files) -> Recipe | None:
    if not files.among("Cargo.toml"):
        return None
    options = "--workspace --locked" if files.among("Cargo.lock") else "--workspace"
    mentions = files.automation() + files.text("Cargo.toml")
    checks = {}
    if files.among("rustfmt.toml", ".rustfmt.toml") or "cargo fmt" in mentions:
        checks["format"] = Check("cargo fmt --all --check", optional=True)
    if files.among("clippy.toml", ".clippy.toml") or "clippy" in mentions:
        checks["clippy"] = Check(f"cargo clippy {options} -- -D warnings", optional=True)
    checks["test"] = Check(f"cargo test {options}")
    return Recipe("cargo", checks, InstallSteps(("cargo",), keep=("/target",)))
