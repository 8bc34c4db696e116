"""Loads the timeline exports in Perfetto's own UI, and asks its SQL engine about them.

$PERFETTO_UI names a folder with a build of that UI.
"""

import functools
import http.server
import json
import os
import threading
import unittest
from typing import Any

from browser import Browser
from harness import TOOL, Judge

ENGINE = "[...globals.engines.values()][0]"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class PerfettoTest(Judge):
    def load(self, name: str, *arguments: str) -> None:
        self.call(TOOL, "export", "-o", name, *arguments)
        handler = functools.partial(QuietHandler, directory=os.environ["PERFETTO_UI"])
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        self.browser = Browser(1500, 900)
        self.addCleanup(self.browser.close)
        self.browser.open(f"http://127.0.0.1:{server.server_port}/?testing=1")
        self.browser.wait_for("document.querySelector('input.trace_file')")
        chooser = self.browser.send("Runtime.evaluate", expression="document.querySelector('input.trace_file')")
        self.browser.send("DOM.setFileInputFiles", objectId=chooser["result"]["objectId"], files=[str(self.folder / name)])
        self.browser.wait_for("globals.state.engine?.ready && Object.keys(globals.state.trackGroups).length")
        self.assertEqual(self.sql("SELECT name, value FROM stats WHERE severity != 'info' AND value != 0"), [])

    def sql(self, query: str) -> list[list[Any]]:
        return list(self.browser.value(f"""{ENGINE}.query({json.dumps(query)}).then(result => {{
          const rows = [];
          for (const row = result.iter({{}}); row.valid(); row.next())
            rows.push(result.columns().map(key => typeof row.get(key) === 'bigint' ? Number(row.get(key)) : row.get(key)));
          return rows;
        }})"""))

    def check_shop(self, name: str) -> None:
        trace = self.record_shop("trace", ["--sched", "--profile"])
        self.load(name, "--label", "route", trace)
        report = self.rows("report", "--by", "route", trace)
        self.assertGreater(len(report), 8)
        for row in report:
            label = " ".join([row["name"], *row["by"].values()])
            [[count, total]] = self.sql(f"SELECT count(*), sum(dur) FROM slice WHERE name = '{label}'")
            self.assertEqual(count, row["calls"], label)
            # JSON has microseconds, which Perfetto reads as floating point.
            self.assertAlmostEqual(total, row["total_ns"], delta=0 if name.endswith(".pftrace") else 2 * count, msg=label)

        orders = next(row["calls"] for row in report if row["name"] == "mail:receipt")
        self.assertEqual(self.sql("SELECT DISTINCT depth FROM slice WHERE name = 'mail:receipt'"), [[0]])
        arrows = self.sql("""SELECT a.name, b.name, count(*) FROM flow
                             JOIN thread_track x ON x.id = (SELECT track_id FROM slice WHERE id = slice_out)
                             JOIN thread_track y ON y.id = (SELECT track_id FROM slice WHERE id = slice_in)
                             JOIN thread a ON a.utid = x.utid JOIN thread b ON b.utid = y.utid GROUP BY 1, 2""")
        self.assertEqual(arrows, [["front", "mailer", orders]])

        def values_of(key: str) -> list[list[Any]]:
            return self.sql(f"SELECT DISTINCT display_value FROM args WHERE key IN ('debug.{key}', 'args.{key}')")
        self.assertEqual(values_of("bytes") + values_of("bytes_end"), [["300"], ["9000"]])
        self.assertIn([str(2**64 - 1)], values_of("key"))
        self.assertEqual(self.sql("SELECT value FROM counter JOIN track t ON t.id = track_id WHERE t.name LIKE 'shop:load%'"),
                         [[0.5], [0.75]])

        self.samples = sum(row["name"] == "profile:cpu" for row in self.rows("print", trace))
        self.assertGreater(self.samples, 10)
        self.assertEqual(self.sql("SELECT count(*) FROM args a JOIN slice USING (arg_set_id) WHERE a.string_value = 'on CPU'"),
                         [[self.samples]])

    def test_protobuf(self) -> None:
        self.check_shop("shop.pftrace")
        self.assertEqual(self.sql("SELECT count(*) FROM perf_sample WHERE callsite_id IS NOT NULL"), [[self.samples]])
        self.assertEqual(self.sql("SELECT DISTINCT name FROM stack_profile_frame WHERE name = 'serve'"), [["serve"]])
        [[tid]] = self.sql("SELECT tid FROM thread WHERE name = 'mailer'")
        tracks = self.browser.value("Object.values(globals.state.trackGroups).flatMap(group => group.tracks)"
                                    ".map(key => globals.state.tracks[key].name)")
        own = tracks.index(f"mailer {tid}")
        self.assertIn(f"mailer {tid} state", tracks[own - 2:own + 3], tracks)

    def test_json(self) -> None:
        self.check_shop("shop.json")
        [[tid]] = self.sql("SELECT tid FROM thread WHERE name = 'mailer'")
        self.assertEqual(self.sql(f"SELECT count(*) FROM thread WHERE name = 'mailer {tid} state'"), [[1]])

    def test_the_parts_of_overlapping_spans_add_up(self) -> None:
        source = self.folder / "loop.c"
        source.write_text("""#include <shmtrace/shmtrace.h>
            int main(void) {
              for (int i = 0; i < 500; ++i) SHMTRACE_BEGIN("io:read");
              for (int i = 0; i < 500; ++i) SHMTRACE_BEGIN("io:write");
              for (int i = 0; i < 500; ++i) SHMTRACE_END("io:read");
              for (int i = 0; i < 500; ++i) SHMTRACE_END("io:write");
            }""")
        self.call(TOOL, "record", "-o", "trace", "--", self.build(source))
        self.load("loop.pftrace", "trace")
        times = {"begin": 0, "end": 0}
        for row in self.rows("print", "-e", "io:write", "trace"):
            times[row["kind"]] = times.get(row["kind"], 0) + row["time"]
        self.assertEqual(self.sql("""SELECT count(*), sum(extract_arg(arg_set_id, 'debug.shmtrace_begin') IS NULL), sum(dur)
                                     FROM slice WHERE name = 'io:write'"""), [[1500, 500, times["end"] - times["begin"]]])


if __name__ == "__main__":
    unittest.main()
