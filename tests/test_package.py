import ast
import graphlib
import inspect
import re
import runpy
import shutil
from pathlib import Path

import pytest
from support import python

import fastem

ROOT = Path(__file__).parents[1]


def test_fitting_loads_numpy_only():
    code = "import sys, fastem; fastem.fit([1, 2]); print({'scipy', 'pandas'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


def test_the_build_can_be_chosen():
    code = "from fastem import _core; print(_core.fitting.__name__)"
    assert python(code, FASTEM_SIMD="baseline").stdout.endswith("fitting_baseline\n")
    assert "FASTEM_SIMD is 'mmx'" in python(code, FASTEM_SIMD="mmx").stderr


def test_an_unbuilt_checkout_explains_itself(tmp_path):
    shutil.copytree(fastem.__path__[0], tmp_path / "fastem", ignore=shutil.ignore_patterns("*.so"))
    assert "pip install -e" in python("import fastem", cwd=tmp_path).stderr


def test_imports_point_one_way():
    package, graph = Path(fastem.__path__[0]), {}
    for path in package.rglob("*.py"):
        tree = ast.parse(path.read_text())
        for_types = [node for node in tree.body if "if TYPE_CHECKING" in ast.unparse(node)]
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        graph[name.removesuffix(".__init__")] = {
            imported
            for top in tree.body
            for node in ast.walk(top)
            if isinstance(node, ast.ImportFrom) and top not in for_types and node.module != "fastem"
            for imported in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        }
    assert "fastem._fit" in graphlib.TopologicalSorter(graph).static_order()


def test_the_api_page_has_every_name_and_argument():
    page = (ROOT / "docs/api.md").read_text()
    for name in fastem.__all__:
        assert f"`{name}" in page
        if inspect.isfunction(function := getattr(fastem, name)):
            listed = re.findall(r"\w+", re.search(rf"`{name}\((.*?)\)`", page)[1])
            assert listed == list(inspect.signature(function).parameters)


def test_the_types_are_shipped():
    package = Path(fastem.__path__[0])
    compiled = {path.name.split(".")[0].split("_")[0] for path in package.glob("_core/*.so")}
    assert compiled == {path.stem for path in package.glob("_core/*.pyi")}
    assert (package / "py.typed").exists()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_code_in_the_docs_runs(page):
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    blocks = re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL)
    assert {language for language, _ in blocks} <= {"python", "sh", "text"}
    run_by_ci = (ROOT / ".ci/run").read_text().split()
    for line in "".join(code for language, code in blocks if language == "sh").splitlines():
        assert set(line.partition("#")[0].split()) <= set(run_by_ci)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("demo", "70 observations: 12 exact, 58 right-censored"),
        ("fan_failures", "weibull B10 life: 3137 hours (95% interval 1420 to 5662)"),
        ("non_detects", "upper confidence limit"),
        ("rainfall_grid", "3 cells have no estimate"),
    ],
)
def test_example(name, expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setenv("MPLBACKEND", "agg")
    runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
