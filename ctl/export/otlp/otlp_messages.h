// The messages of OpenTelemetry's trace protocol, OTLP. test/exports/otlp.proto lists the fields used.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/ctf/event.h"

namespace shmtrace::ctl::otlp {

// The numbers of fields, by message.
namespace request {
enum : uint32_t { kResourceSpans = 1 };
}
namespace resource_spans {
enum : uint32_t { kResource = 1, kScopeSpans = 2 };
}
namespace resource {
enum : uint32_t { kAttribute = 1 };
}
namespace scope_spans {
enum : uint32_t { kScope = 1, kSpan = 2 };
}
namespace scope {
enum : uint32_t { kName = 1, kVersion = 2 };
}
namespace span {
enum : uint32_t {
  kTraceId = 1,
  kSpanId = 2,
  kParentId = 4,
  kName = 5,
  kKind = 6,
  kStart = 7,
  kEnd = 8,
  kAttribute = 9,
  kEvent = 11,
  kDroppedEvents = 12,
  kLink = 13,
  kDroppedLinks = 14
};
constexpr int32_t kKindInternal = 1;
}  // namespace span
namespace event {
enum : uint32_t { kTime = 1, kName = 2, kAttribute = 3 };
}
namespace link {
enum : uint32_t { kTraceId = 1, kSpanId = 2, kAttribute = 4 };
}

/// Appends attributes to a message. Text is made valid UTF-8, without which a back end refuses the whole
/// request.
class Attributes {
 public:
  /// `field` is the number of the message's list of attributes.
  Attributes(std::string& message, uint32_t field) : message_(message), field_(field) {}

  Attributes& add_text(std::string_view key, std::string_view text);
  Attributes& add_integer(std::string_view key, int64_t number);
  /// An event's fields and extras. For the end of a span, `beginning` is the class of its beginning.
  void add_fields(const trace::Event& event, const trace::EventClass* beginning = nullptr);

 private:
  template <class Fill>
  void add(std::string_view key, Fill fill_value);

  std::string& message_;
  uint32_t field_;
};

/// Replaces `message` with the first fields of a Span, of which the trace's id is the very first. `parent`
/// may be 0.
void start_span(std::string& message, uint64_t root, uint64_t id, uint64_t parent, uint64_t start_ns,
                uint64_t end_ns);
/// Appends a span's id as `field`. In hexadecimal it reads as in the `spans` format.
void add_span_id(std::string& message, uint32_t field, uint64_t id);
/// Writes the 16 bytes of the id of the trace that began with the span `root`.
void put_trace_id(char* out, uint64_t root);
void add_trace_id(std::string& message, uint32_t field, uint64_t root);

}  // namespace shmtrace::ctl::otlp
