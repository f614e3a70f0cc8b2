"""The manual is true: its examples run, its links lead somewhere, and it leaves no command or function out."""

import inspect
import json
import re
import shutil
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from typer.main import get_command

import twin
from manual import PAGES, ROOT, Reader, anchors_of, blocks_of, prose_of, shows, text_of
from twin.cli import app
from twin.queries import shipped_queries

DOCS = ROOT / "docs"
COMMANDS = get_command(app).commands
OPTION = re.compile(r"(?<![\w#-])--?[a-z][a-z-]*")
OWN_PAGES = {"sync": "commands", "compare": "compare", "train": "learning", "classify": "learning"}


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def options_of(command):
    return {name for each in COMMANDS[command].params for name in (*each.opts, *each.secondary_opts) if name[0] == "-"}


@pytest.fixture(scope="module")
def followed(tmp_path_factory, built):
    """`followed(page)` is the folder in which its examples have run."""

    @cache
    def follow(page):
        folder, blocks = tmp_path_factory.mktemp(page.stem), blocks_of(page)
        typed = "".join(block.text for block in blocks if block.mark != "not-run")
        if "simulate samples/" not in typed:
            shutil.copytree(ROOT / "samples", folder / "samples")
        if not re.search(r'-o my-twin|build\(.*"my-twin"', typed):
            shutil.copytree(built(ROOT / "samples/survey").path, folder / "my-twin")
        (folder / "ontology").mkdir()
        shutil.copy(ROOT / "ontology/shapes.ttl", folder / "ontology")
        with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
            patch.chdir(folder)
            patch.setenv("no_proxy", "127.0.0.1")
            patch.setattr("logging.basicConfig", lambda **_: None)  # it would outlast the page
            reader = Reader(stack)
            for block in blocks:
                reader.follow(block)
        return folder

    return follow


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in ("delivery", "compare", "simulate")))
        for page in PAGES
        if any(each.mark != "not-run" for each in blocks_of(page))
    ],
)
def test_the_examples_run_and_print_what_is_shown(followed, page):
    if "\ncurl " in text_of(page) and not shutil.which("curl"):
        pytest.skip("needs curl")
    assert not list(followed(page).rglob("*.partial"))


@pytest.mark.parametrize("survey", ["survey", "later", "earlier"])
def test_a_first_twin_simulates_the_samples(followed, survey):
    folders = followed(DOCS / "first-twin.md"), ROOT
    made, kept = (json.loads(text_of(folder / "samples" / survey / "truth.json")) for folder in folders)
    assert made["points"] == pytest.approx(kept["points"], rel=1e-3)
    assert np.allclose(made["tracks"][1]["centreline"], kept["tracks"][1]["centreline"], rtol=0, atol=2e-4)


def test_the_composed_scene_has_its_crossover(followed):
    truth = json.loads(text_of(followed(DOCS / "simulate.md") / "composed/truth.json"))
    assert [switch["hand"] for switch in truth["switches"]] == ["left", "left"]


def test_the_owners_example_data_lie_on_the_sample(followed):
    residuals = twin.Twin(followed(DOCS / "inspection.md") / "my-twin").inspection.control.residuals
    assert np.abs([(each.across, each.height) for each in residuals]).max() < 0.003


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("Track 1   130.4 m\n-----\nmore\nEnd", True),
        ("Track 1 130.0 m\nEnd", True),
        ("Track 2 130.0 m\nEnd", False),
        ("Track 1 100.0 m\nEnd", False),
        ("Track 1 130.0 ft\nEnd", False),
        ("Track 1 130.0 m\nEnd\nmore", False),
        ("", False),
    ],
)
def test_output_is_compared_in_substance(printed, same):
    assert shows("Track 1 130.0 m\n...\nEnd\n", printed) == same


@each_of(PAGES)
def test_the_commands_and_options_that_are_named_exist(page):
    typed = [line for block in blocks_of(page) if block.language == "sh" for line in re.split(r"\n(?! )", block.text)]
    quoted = re.findall(r"`([^`]+)`", prose_of(page))
    for line in typed + quoted:
        if found := re.match(r"(?:uv run )?railtwin ([a-z]+)([^#]*)", line):
            assert set(OPTION.findall(found[2])) <= options_of(found[1]) | {"--help"}, line
    if page.stem not in ("benchmarks", "figures", "scaling"):  # which tell of other programs too
        named = {OPTION.match(each)[0] for each in quoted if each.startswith("--")}
        assert named <= set().union(*map(options_of, COMMANDS))


@each_of(PAGES)
def test_links_and_paths_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    paths = re.findall(r"(?<![\w/.-])(?:twin|exporters|ontology|tests|samples)/[\w/*.-]*[\w/]", text_of(page))
    assert broken + [path for path in paths if not any(ROOT.glob(path))] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in text_of(PAGES[0])] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_documented(command):
    sections = text_of(DOCS / "commands.md").split("\n## ")
    (text,) = [each for each in sections if re.search(rf"\b{command}\b", each.partition("\n")[0])]
    assert f"railtwin {command} " in text
    if command in OWN_PAGES:
        text += text_of(DOCS / f"{OWN_PAGES[command]}.md")
    assert options_of(command) - set(OPTION.findall(text)) - {"--out"} == set()


@pytest.mark.parametrize("name", [name for name in twin.__all__ if name.islower()])
def test_every_function_is_documented_with_its_arguments(name):
    row = re.search(rf"^\| `{name}\((.*?)\)` \|(.*?)\|", text_of(DOCS / "python.md"), re.MULTILINE)
    documented = [*row[1].split(", "), *re.findall(r"`(\w+)`", row[2])]
    assert documented == list(inspect.signature(getattr(twin, name)).parameters)


def test_every_shipped_query_is_listed():
    assert [name for name in shipped_queries() if f"| `{name}` |" not in text_of(DOCS / "queries.md")] == []
