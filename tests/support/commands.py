"""The `railtwin` command, run as a user runs it."""

import subprocess
import sys


def railtwin(*arguments, **options):
    return python("-m", "twin", *arguments, **options)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
