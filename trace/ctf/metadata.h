// The comment lines in `metadata` that our own reader uses in place of the TSDL around them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "trace/ctf/event.h"
#include "trace/ctf/payload.h"

namespace shmtrace::trace {

/// Where and when a trace was recorded.
struct TraceInfo {
  std::string host;
  std::string session;
  int64_t clock_offset_ns = 0;  ///< Add it to a time to get CLOCK_REALTIME.
};

/// A class with an id in the trace.
struct DeclaredClass {
  uint32_t id = 0;
  Variant variant = 0;
  EventClass type;
};

struct Metadata {
  TraceInfo info;
  std::vector<DeclaredClass> classes;
  std::vector<FunctionInfo> functions;        ///< By number. One whose line is damaged has no name.
  std::vector<std::vector<uint32_t>> stacks;  ///< By number: those of their functions, innermost first.
  size_t damaged_lines = 0;
};

/// The `env` entries that mark a trace as ours.
inline constexpr const char* kTracerEntry = "tracer_name = \"shmtrace\";";
inline constexpr const char* kVersionEntry = "shmtrace_format = ";

std::string trace_comment(const TraceInfo& info);
std::string class_comment(const DeclaredClass& declared);
std::string function_comment(uint32_t id, const FunctionInfo& function);
std::string stack_comment(uint32_t id, std::span<const uint32_t> frames);

/// Whether a trace can hold the class.
bool is_well_formed(const EventClass& type);

/// Whether shmtrace, of any version, wrote the `metadata` in this directory.
bool has_our_metadata(const std::string& directory);

/// Throws if it is missing, another tracer's, or of an unknown version.
Metadata read_metadata(const std::string& directory);

}  // namespace shmtrace::trace
