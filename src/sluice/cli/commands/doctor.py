"""Check git, policy, runner, hooks, store and leftovers. Exits 2 if any needs mending."""

from argparse import Namespace

from sluice.cli import diagnosis
from sluice.cli.arguments import Parser
from sluice.cli.output import print_json
from sluice.git import repository
from sluice.model.errors import ExitCode
from sluice.model.text import one_line


def configure(parser: Parser) -> None:
    parser.add_json()


def run(args: Namespace) -> int:
    findings = diagnosis.examine(repository.find())
    problems = [
        {"area": area, "kind": p.kind, "message": p.message, "next": _steps(p.next)}
        for area, found in findings
        for p in found
    ]
    ok = all(problem["kind"] in diagnosis.HARMLESS for problem in problems)
    if args.json:
        print_json({"schema": "sluice/doctor@1", "ok": ok, "problems": problems})
    else:
        for area, found in findings:
            if not found:
                print(f"{area:11}ok")
            for problem in found:
                print(f"{area:11}{one_line(problem.message)}")
                for step in _steps(problem.next):
                    print(f"{'':11}next: {one_line(step)}")
    return ExitCode.OK if ok else ExitCode.REFUSED


def _steps(steps: tuple[str, ...]) -> list[str]:
    return [step for step in steps if step != "sluice doctor"]
