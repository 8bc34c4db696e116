// Tells a trace that was recorded without --malloc, --locks, --sched or --profile from one that has nothing
// to show.
#pragma once

#include <cstdint>

#include "trace/query/selected_reader.h"

namespace shmtrace::trace {

enum class Resource : uint8_t { kAllocations, kLocks, kScheduling, kCpuSamples, kSleepSamples };

/// Whether the traces have such events, or a process in them had the preload.
bool has_resource(Resource resource, const SelectedReader& reader);

/// For a command that found nothing of the resource. Throws, naming the option of `record`, unless the traces
/// have such events or a process in them had the preload. Otherwise it logs why there is nothing.
void explain_absence(Resource resource, const SelectedReader& reader);

}  // namespace shmtrace::trace
