// What libshmtrace exports for its own preloads. It is no part of the public interface.
#pragma once

#include <atomic>
#include <cstdint>

#include "shmtrace/detail/abi.h"

/// How many frames the sessions that a site is on for want: from 1 to shm::kMaxStackDepth.
extern "C" SHMTRACE_I_API uint32_t shmtrace_preload_stack_depth(const shmtrace_site* site);

/// The smallest shm::Session::sample_bytes among the sessions that a site is on for; 0 if none samples.
extern "C" SHMTRACE_I_API uint32_t shmtrace_preload_sample_bytes(const shmtrace_site* site);

/// Calls `next_dlclose`, and records what that unloaded.
extern "C" SHMTRACE_I_API int shmtrace_preload_close(void* handle, int (*next_dlclose)(void*));

/// Changes whenever modules have been unloaded, whose addresses may come to mean something else.
extern "C" [[gnu::visibility("default")]] std::atomic<uint64_t> shmtrace_preload_unloads;
