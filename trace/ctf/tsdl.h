// The text of `metadata`, in CTF's description language.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "trace/ctf/metadata.h"

namespace shmtrace::trace {

/// All that comes before the event classes. A few of the UUID's bits are replaced by its version.
std::string tsdl_preamble(const TraceInfo& info, std::array<uint64_t, 2> uuid);

/// One class, for both kinds of lane that hold events.
std::string tsdl_class(const DeclaredClass& declared);

// Pieces for a trace with other streams.
std::string tsdl_quoted(std::string_view text);
/// The aliases that tsdl_event_body() uses.
std::string_view tsdl_types();
/// What an `event` block holds besides its `stream_id`.
std::string tsdl_event_body(const DeclaredClass& declared);

}  // namespace shmtrace::trace
