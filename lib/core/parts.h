// How the core calls the features that are built on it, without including them.
//
// lib/lifetime.cc has the table of features, and defines the functions that are declared here.
#pragma once

namespace shmtrace::lib {

using Hook = void (*)();

/// What a feature does at each moment in the life of a traced process. Any of them may be null.
struct RuntimePart {
  Hook on_start = nullptr;  ///< In a constructor, once the segment exists.
  Hook before_fork = nullptr;
  Hook after_fork_in_parent = nullptr;
  Hook after_fork_in_child = nullptr;  ///< Not after a raw fork, which runs no handlers.
  Hook on_child_segment = nullptr;     ///< While any fork child's segment is filled in, before it has a name.
  Hook on_thread_exit = nullptr;       ///< Also for the thread that calls exit().
  Hook on_unload = nullptr;            ///< Modules have gone, and others may come to have their addresses.
};

/// Calls that hook of each feature, in the table's order.
void run_hooks(Hook RuntimePart::*hook);

/// Calls after the first do nothing. Only constructors may call it: it uses parts of libc that a marker may
/// not.
void start_runtime();
bool runtime_started();

}  // namespace shmtrace::lib
