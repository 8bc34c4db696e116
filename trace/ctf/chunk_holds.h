// Marks the finished chunks that must not be deleted yet, because a command has still to succeed for them.
//
// A mark is an empty file in the trace's own subfolder. So it outlives a collector, and is not copied with a
// chunk.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shmtrace::trace {

void hold_chunk(const std::string& trace, uint64_t chunk);
void release_chunk(const std::string& trace, uint64_t chunk);
/// Oldest first.
std::vector<uint64_t> held_chunks(const std::string& trace);

/// The chunks that are not held, and not among the `keep` that end with `newest`. There are none if `keep` is
/// 0.
std::vector<std::string> expired_chunks(const std::string& trace, uint64_t newest, uint32_t keep);

}  // namespace shmtrace::trace
