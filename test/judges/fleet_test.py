"""Runs the manual's recipes for DuckDB and Spark on the spans of three hosts, and compares with `report --by`.

`duckdb` must be on the PATH, and this Python must have pyspark.
"""

import json
import os
import re
import sys
import unittest
from pathlib import Path

from harness import TOOL, Judge, Rows

MANUAL = Path(__file__).resolve().parents[2] / "docs/fleets.md"
AS_JSON = "import json; print(json.dumps([row.asDict() for row in result.collect()]))"
HOSTS = ["web1", "web2", "web3"]


def recipes(language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)


class FleetTest(Judge):
    def setUp(self) -> None:
        super().setUp()
        unshare = ["unshare", "--uts"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
        for number, host in enumerate(HOSTS, 1):
            # Only one host records scheduling, so the tables have different columns.
            self.record_shop(host, ["--sched"] if number == 2 else [], ["1000", str(number)],
                             [*unshare, "sh", "-c", 'hostname "$0" && exec "$@"', host])
            self.call(TOOL, "export", "-o", f"{host}.jsonl.zst", host)
        self.report = {row["by"]["route"]: row for row in self.rows("report", "-e", "http:request", "--by", "route", *HOSTS)}
        self.assertEqual(sum(row["calls"] for row in self.report.values()), 3000)

    def check(self, rows: Rows) -> None:
        self.assertCountEqual([row["route"] for row in rows], self.report)
        for row in rows:
            ours = self.report[row["route"]]
            self.assertEqual((row["hosts"], row["calls"]), (len(HOSTS), ours["calls"]))
            for key in ("p50_ns", "p99_ns"):
                self.assertAlmostEqual(ours[key] / row[key], 1, delta=0.01, msg=f"{row} {ours}")

    def duckdb(self, statements: str) -> Rows:
        return list(json.loads(self.call("duckdb", "-json", "-c", statements) or "[]"))

    def test_duckdb_reads_json_csv_and_the_parquet_that_it_makes(self) -> None:
        view, query, to_parquet = recipes("sql")
        self.check(self.duckdb(view + query))
        self.duckdb(view + to_parquet)
        self.check(self.duckdb("CREATE VIEW spans AS FROM 'spans.parquet';" + query))
        self.assertEqual(self.duckdb(view + """SELECT DISTINCT p.name, c.host, (c.on_cpu_ns IS NOT NULL)::INT AS has_cpu
                                               FROM spans c JOIN spans p ON c.parent_id = p.span_id
                                               WHERE c.name = 'db:query' ORDER BY c.host"""),
                         [{"name": "http:request", "host": host, "has_cpu": host == "web2"} for host in HOSTS])
        for host in HOSTS:
            self.call(TOOL, "export", "--format", "spans", "-o", f"{host}.csv.zst", host)
        self.check(self.duckdb("CREATE VIEW spans AS SELECT * REPLACE (fields::JSON AS fields) FROM '*.csv.zst';"
                               + query.replace("fields.route", "fields ->> 'route'")))

    def test_spark(self) -> None:
        [recipe] = recipes("python")
        self.environment["SPARK_LOCAL_IP"] = "127.0.0.1"
        self.environment["PYSPARK_SUBMIT_ARGS"] = "--master local[2] --conf spark.ui.enabled=false pyspark-shell"
        output = self.call(sys.executable, "-c", recipe + AS_JSON)
        self.check(json.loads(output.splitlines()[-1]))


if __name__ == "__main__":
    unittest.main()
