"""The policy from `init`, with the real cargo and Maven."""

import os
from pathlib import Path

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
MANIFEST = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'


def test_a_cargo_project(adopted, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    adopted.project.write({"Cargo.toml": MANIFEST, "src/lib.rs": "#[test]\nfn it() {}\n"})
    adopted.shell("cargo generate-lockfile")
    assert 'keep = ["/target"]\n' in adopted.init({})["policy"]
    assert adopted.run({"src/lib.rs": "#[test]\nfn it() { panic!() }"}).states["test"] == "failed"
    out_of_step = adopted.run({"Cargo.toml": MANIFEST.replace("1.0.0", "2.0.0")})
    assert "--locked was passed" in out_of_step.text


def test_a_maven_project(adopted):
    # With this packaging Maven needs no plugin, and so no network.
    pom = """<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>
    <artifactId>b</artifactId><version>1</version><packaging>pom</packaging></project>"""
    assert adopted.init({"pom.xml": pom})["found"] == ["maven"]
    assert adopted.run({"pom.xml": "<project/>"}).states["test"] == "failed"
