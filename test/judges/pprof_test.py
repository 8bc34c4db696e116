"""Reads the pprof export with `go tool pprof`, and compares its figures with those of `report`."""

import re
import unittest

from harness import TOOL, Judge


class PprofTest(Judge):
    def top(self, export: list[str], *options: str) -> dict[str, tuple[int, int]]:
        """Each function's flat and cumulative value."""
        self.call(TOOL, "export", "--force", "-o", "profile.pb.gz", *export, "trace")
        table = self.call("go", "tool", "pprof", "-top", "-nodefraction=0", *options, "profile.pb.gz")
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$", table, re.MULTILINE)
        self.assertTrue(rows, table)
        self.assertIn("File: shop\n", table)
        return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}

    def test_samples(self) -> None:
        self.record_shop("trace", ["--profile", "--off-cpu"], ["2000"])
        for options in (["--profile"], ["--profile", "--off-cpu"]):
            ours = {row["name"]: (row["self_ns"], row["total_ns"]) for row in self.rows("report", *options, "trace")}
            self.assertIn("front", ours)
            self.assertEqual(self.top(options, "-unit=ns"), ours)
        self.assertTrue(any(re.fullmatch(r"serve .*shop\.c:\d+", name) for name in self.top(["--profile"], "-unit=ns", "-lines")))

    def test_heap(self) -> None:
        self.record_shop("trace", ["--malloc"])
        [site] = [row for row in self.rows("report", "--malloc", "trace") if row["name"] == "fill_cache"]
        self.assertEqual(self.top(["--malloc"], "-unit=B")["fill_cache"][0], site["allocated_bytes"])
        self.assertEqual(self.top(["--malloc"], "-sample_index=alloc_objects")["fill_cache"][0], site["calls"])
        self.assertEqual(self.top(["--malloc", "--bytes", "live"], "-unit=B")["fill_cache"][0], site["leaked_bytes"])

    def test_locks(self) -> None:
        self.record_shop("trace", ["--locks"], ["2000"])
        [lock] = [row for row in self.rows("report", "--locks", "trace") if row["name"] == "stock_lock"]
        self.assertEqual(self.top(["--locks"], "-unit=ns")["[lock stock_lock]"][0], lock["wait_ns"])
        self.assertEqual(self.top(["--locks"], "-sample_index=contentions")["[lock stock_lock]"][0], lock["waits"])


if __name__ == "__main__":
    unittest.main()
