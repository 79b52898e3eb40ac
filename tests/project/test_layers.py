"""The Rust modules form the layers that `src/lib.rs` lists, and no files import in a circle."""

import graphlib
import re

from support.process import ROOT

SOURCE = ROOT / "src"
LAYERS = re.findall(r"^mod (\w+);", (SOURCE / "lib.rs").read_text(), re.MULTILINE)
TEST_FILES = {"tests", "tests.rs", "properties.rs"}


def module_of(file):
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] == "mod" else parts


MODULES = {
    module_of(file): file
    for file in SOURCE.rglob("*.rs")
    if module_of(file)[0] in set(LAYERS) - {"testing"} and TEST_FILES.isdisjoint(file.parts[-2:])
}


def imports(module):
    """Returns the modules whose files define what this one names by a path."""
    code = re.sub(r"//.*|pub\(in [^)]*\)", "", MODULES[module].read_text()).split(
        "#[cfg(test)]\nmod tests {"
    )[0]
    found = set()
    for start, path, group in re.findall(
        r"\b(crate|super|self)((?:::\w+)*)(?:::\{(.*?)\})?", code, re.S
    ):
        if not path and not group:
            continue
        base = {"crate": (), "super": module[:-1], "self": module}[start]
        for member in re.findall(r"\w+", group) or [""]:
            target = (*base, *path.split("::")[1:], member)
            while target and target not in MODULES:
                target = target[:-1]
            found.add(target)
    return found - {(), module}


def test_each_layer_imports_only_from_those_above_it():
    for module in MODULES:
        later = LAYERS[LAYERS.index(module[0]) + 1 :]
        assert [each for each in imports(module) if each[0] in later] == [], module


def test_no_files_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({module: imports(module) for module in MODULES})
    assert set(order.static_order()) == set(MODULES)
