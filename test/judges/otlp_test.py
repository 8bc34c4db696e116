"""Decodes the otlp export with OpenTelemetry's own schema, which this Python must have."""

import json
import time
import unittest
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness import TOOL, Judge


def attributes_of(message: Any) -> dict[str, Any]:
    values = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in message.attributes}
    assert len(values) == len(message.attributes), "keys must be unique"
    return values


class OtlpTest(Judge):
    def spans_in(self, pattern: str, most_bytes: int = 4 << 20) -> list[Any]:
        spans = []
        for path in sorted(self.folder.glob(pattern)):
            self.assertLessEqual(path.stat().st_size, most_bytes)
            request = ExportTraceServiceRequest.FromString(path.read_bytes())
            size = request.ByteSize()
            request.DiscardUnknownFields()
            self.assertEqual(request.ByteSize(), size, "it has fields that the schema lacks")
            for process in request.resource_spans:
                resource = attributes_of(process.resource)
                self.assertEqual(resource["service.name"], "shop")
                self.assertEqual(resource["process.executable.path"], str(self.folder / "shop"))
                for scope in process.scope_spans:
                    self.assertEqual(scope.scope.name, "shmtrace")
                    spans += scope.spans
        return spans

    def test_each_request_is_one_trace_with_the_spans_of_the_table(self) -> None:
        began = time.time_ns()
        trace = self.record_shop("trace", ["--sched"])
        self.call(TOOL, "export", "--max-size", "100K", "-o", "spans.otlp", trace)
        self.assertGreater(len(list(self.folder.glob("spans*.otlp"))), 3)
        spans = {span.span_id.hex(): span for span in self.spans_in("spans*.otlp", 100 << 10)}
        table = [json.loads(line) for line in self.call(TOOL, "export", "--format", "spans", "-o", "-", trace).splitlines()]
        self.assertEqual(len(spans), len(table))
        for row in table:
            span = spans[row["span_id"]]
            self.assertEqual((span.name, span.kind, len(span.trace_id)), (row["name"], span.SPAN_KIND_INTERNAL, 16))
            self.assertEqual((span.start_time_unix_nano, span.end_time_unix_nano - span.start_time_unix_nano),
                             (row["wall_ns"], row["duration_ns"]))
            self.assertTrue(began < span.start_time_unix_nano < time.time_ns())
            self.assertLessEqual((row["fields"] | {"thread.id": row["tid"]}).items(), attributes_of(span).items())
            self.assertEqual(attributes_of(span).get("shmtrace.on_cpu_ns"), row.get("on_cpu_ns"))
            for event in span.events:
                self.assertTrue(span.start_time_unix_nano <= event.time_unix_nano <= span.end_time_unix_nano)
            if span.parent_span_id:
                self.assertEqual(spans[span.parent_span_id.hex()].trace_id, span.trace_id)
            else:
                self.assertIn(span.name, ("http:request", "stock:save"))

        roots = {span.trace_id: span for span in spans.values() if not span.parent_span_id}
        self.assertEqual(sum(root.name == "http:request" for root in roots.values()), 600)
        sends = [span for span in spans.values() if span.name == "mail:send"]
        self.assertGreater(len(sends), 20)
        for send in sends:
            request = roots[send.trace_id]
            self.assertEqual([(link.trace_id, link.span_id) for link in send.links], [(request.trace_id, request.span_id)])
            self.assertEqual([(event.name, attributes_of(event)) for event in send.events],
                             [(event.name, attributes_of(event)) for event in request.events])

    def test_the_chunks_of_a_real_recording_have_the_ids_of_the_whole(self) -> None:
        trace = self.record_shop("trace", ["--rotate-size", "64K"], ["3000"])
        chunks = sorted((self.folder / trace).glob("chunk-*"))
        self.assertGreater(len(chunks), 2)
        for chunk in chunks:
            self.call(TOOL, "export", "-o", f"{chunk.name}.otlp", chunk)
        self.call(TOOL, "export", "-o", "whole.otlp", trace)
        parts = sorted(span.SerializeToString() for span in self.spans_in("chunk*.otlp"))
        whole = sorted(span.SerializeToString() for span in self.spans_in("whole*.otlp"))
        self.assertEqual(len(parts), len(whole))
        self.assertTrue(parts == whole)


if __name__ == "__main__":
    unittest.main()
