"""What the judges share: each runs an installed shmtrace on real programs, in a folder of its own.

$SHMTRACE_PREFIX names the installation.
"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any, Sequence

PREFIX = Path(os.environ["SHMTRACE_PREFIX"])
TOOL = PREFIX / "bin/shmtrace"
Word = str | Path
Rows = list[dict[str, Any]]


class Judge(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        segments = self.enterContext(tempfile.TemporaryDirectory(dir="/dev/shm"))
        self.environment = os.environ | {"SHMTRACE_DIR": segments}

    def call(self, *words: Word) -> str:
        """Runs a command in the test's folder, and returns its output."""
        result = subprocess.run(words, cwd=self.folder, env=self.environment, capture_output=True, text=True,
                                errors="replace", timeout=600, check=False)
        self.assertEqual(result.returncode, 0, f"{words}: {result.stderr}")
        return result.stdout

    def rows(self, *words: Word) -> Rows:
        return [json.loads(line) for line in self.call(TOOL, *words, "--json").splitlines()]

    def build(self, source: Path) -> Path:
        program = self.folder / source.stem
        if not program.exists():
            self.call("cc", "-O1", "-g", "-pthread", source, f"-I{PREFIX}/include", f"-L{PREFIX}/lib",
                      f"-Wl,-rpath,{PREFIX}/lib", "-lshmtrace", "-o", program)
        return program

    def record_shop(self, trace: str, options: Sequence[str] = (), arguments: Sequence[str] = ("600",),
                    before: Sequence[str] = ()) -> str:
        shop = self.build(Path(__file__).resolve().with_name("shop.c"))
        self.call(*before, TOOL, "record", "-o", trace, *options, "--", shop, *arguments)
        return trace
