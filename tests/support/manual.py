"""The manual's pages, and a reader who types their examples in. docs/architecture.md says what each fence means."""

import io
import math
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

import twin
from ontology.rules import check_rules
from servers import serving
from twin.cli import app
from twin.corrections.schema import read_corrections
from twin.inputs.config import read_config
from twin.learn.recipe import read_recipe
from twin.measure.limits import load_limits

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*) ?(.*)\n((?s:.*?))^```$", re.MULTILINE)
NUMBER = re.compile(r"(?<![\w.-])(-?\d+(?:\.\d+)?)(?![\w-])")
LABEL = re.compile(r"\b([A-Z][a-z]+|epoch) (?=\d+\b)")  # the 2 of "Track 2" is no measurement
MEASURED = re.compile(r"\d(\.\d|%| m)")  # a line that holds more than counts
SHARE, LAST_DIGIT = 0.1, 3  # by either of which a measurement may move as the detectors are tuned
SERVED = "http://127.0.0.1:8000/"


class Block(NamedTuple):
    language: str
    mark: str
    text: str

    def commands(self):
        lines = (shlex.split(line, comments=True) for line in self.text.replace("\\\n", " ").splitlines())
        return [words[2:] if words[:2] == ["uv", "run"] else words for words in lines if words]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    return [Block(*parts) for parts in FENCED.findall(text_of(page))]


def prose_of(page):
    return FENCED.sub("", text_of(page))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def shows(shown, printed):
    """Whether the lines are the same, but for spacing, a little in the numbers, and whatever `...` stands for."""
    wanted, lines = ([line for line in text.splitlines() if line.strip("- ")] for text in (shown, printed))
    reached = {0}
    for line in wanted:
        if line == "...":
            reached = set(range(min(reached, default=len(lines) + 1), len(lines) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(lines) and _alike(line, lines[at])}
    return len(lines) in reached


def _alike(shown, printed):
    a, b = (NUMBER.split(LABEL.sub(r"\1_", " ".join(line.replace(",", "").split()))) for line in (shown, printed))
    slack = LAST_DIGIT if MEASURED.search(shown) else 0
    return a[::2] == b[::2] and all(
        math.isclose(float(x), float(y), rel_tol=SHARE, abs_tol=slack / 10 ** len(x.partition(".")[2]))
        for x, y in zip(a[1::2], b[1::2], strict=True)
    )


class Reader:
    """Works in the current folder. A server that it starts runs until `stack` closes."""

    def __init__(self, stack):
        self.stack, self.names, self.address, self.printed = stack, {}, None, ""

    def follow(self, block):
        if block.mark == "output":
            assert shows(block.text, self.printed), f"the page shows\n{block.text}\nbut it printed\n{self.printed}"
        elif block.mark != "not-run" and block.language != "text":
            assert self.address or SERVED not in block.text, "the page has started no server"
            block = block._replace(text=block.text.replace(SERVED, self.address or SERVED))
            self.printed = getattr(self, block.language)(block) or ""

    def sh(self, block):
        printed = [self._command(*words) for words in block.commands() if "benchmarks" not in words]
        return printed and printed[-1]

    def python(self, block):
        with redirect_stdout(io.StringIO()) as printed:
            exec(block.text, self.names)
        return printed.getvalue()

    def sparql(self, block):
        answer = twin.query("my-twin", block.text)
        assert answer.rows, block.text
        return answer.text("table")

    def turtle(self, block):
        check_rules([_saved(block, "rules.ttl")])

    def csv(self, block):
        _saved(block, "table.csv")

    def toml(self, block):
        path = _saved(block, "config.toml")
        if path.name == "corrections.toml":
            read_corrections(path, path.read_bytes())
        else:
            {"limits.toml": load_limits, "settings.toml": read_recipe}.get(path.name, read_config)(path)

    def _command(self, program, *words):
        if words[-2:-1] == (">",):
            Path(words[-1]).write_text(self._command(program, *words[:-2]), encoding="utf-8")
            return ""
        if program == "railtwin" and words[0] == "serve":
            (folder,) = words[1:]
            self.address = self.stack.enter_context(serving(folder)).address
            return ""
        if program == "railtwin":
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            return done.stdout
        programs = {"curl": ["curl", "--fail", "--silent"], "pyshacl": [sys.executable, "-m", "pyshacl"]}
        assert program in programs, f"{program} is not run here; write the fence as ```sh not-run"
        return subprocess.run([*programs[program], *words], stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def _saved(block, usual_name):
    (path := Path(block.mark or usual_name)).write_text(block.text, encoding="utf-8")
    return path
