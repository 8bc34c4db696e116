// How long a trace's stream files should be, so that a reader notices one that was cut between two packets.
//
// The checkpoint has the sizes for the chunk that was written last. Each finished chunk of a rotated trace
// has its own in `shmtrace/streams`, as lines of "NAME SIZE".
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "trace/ctf/checkpoint.h"
#include "trace/ctf/layout.h"

namespace shmtrace::trace {

using StreamSizes = std::map<LaneId, uint64_t>;

StreamSizes stream_sizes_of(const Checkpoint& checkpoint);

void write_stream_sizes(const std::string& chunk_directory, const StreamSizes& sizes);
/// Empty if the chunk has no such list.
StreamSizes read_stream_sizes(const std::string& chunk_directory);

}  // namespace shmtrace::trace
