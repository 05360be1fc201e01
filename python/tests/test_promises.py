"""Holds the package to promises/python.txt. Run as a script, it adds the names that are new."""

import dataclasses
import importlib
import inspect
import re
import shutil
from pathlib import Path

import pytest

import consort

LIST = Path(__file__).resolve().parents[2] / "promises/python.txt"


def calls(name, function):
    parameters = list(inspect.signature(function).parameters.values())
    yield f"{name} needs {[p.name for p in parameters if p.default is p.empty and 'VAR' not in p.kind.name]}"
    for position, p in enumerate(parameters):
        yield f"{name} takes {p.name}" + ("" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else f" at {position}")


def attributes(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    sources = [inspect.getsource(base) for base in kind.__mro__ if base.__module__.startswith("consort")]
    return re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", "".join(sources))


def names_in(name, value):
    yield name
    if inspect.isfunction(value):
        yield from calls(name, value)
    elif inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-3])
    elif inspect.isclass(value) and value.__module__.startswith("consort"):
        for member in {*dir(value), *attributes(value)}:
            if not member.startswith("_") or (member == "__init__" and name in ("consort.Client", "consort.Weights")):
                yield from names_in(f"{name}.{member}", getattr(value, member, None))


def present():
    found = set()
    for module in map(importlib.import_module, ("consort", "consort.flower", "consort.keras", "consort.torch")):
        for name in module.__all__:
            found.update(names_in(f"{module.__name__}.{name}", getattr(module, name)))
    return found


def test_the_promised_names_are_the_present_ones():
    promised = set(LIST.read_text().splitlines())
    assert sorted(promised - present()) == [], "these promises are broken"
    assert sorted(present() - promised) == [], "these are new; if they are to last, see promises/README.md"


@pytest.mark.parametrize("release", sorted(LIST.with_name("stored").glob("*.zip")), ids=lambda path: path.stem)
def test_stored_runs_load(release, tmp_path):
    shutil.unpack_archive(release, tmp_path)
    for folder in [*(tmp_path / "runs").iterdir(), tmp_path / "python-run", tmp_path / "deployed-run"]:
        run = consort.load_run(folder)
        assert run.records[-1]["round"] == run.summary["rounds"] > 0


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted({*LIST.read_text().splitlines(), *present()})))
