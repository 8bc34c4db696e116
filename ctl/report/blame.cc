// The rules that tell a program's own frames from those of its runtime libraries.
#include "ctl/report/blame.h"

#include <fmt/core.h>

#include <algorithm>

#include "shm/filter/glob.h"
#include "shm/runtime_libraries.h"
#include "trace/symbols/function_names.h"
#include "trace/symbols/paths.h"

namespace shmtrace::ctl {
namespace {

using trace::FunctionInfo;

bool is_in_runtime(const FunctionInfo* frame) { return shm::is_runtime_library(frame->module); }

bool matches_any(std::string_view name, std::initializer_list<std::string_view> globs) {
  return std::any_of(globs.begin(), globs.end(),
                     [&](std::string_view glob) { return shm::glob_match(glob, name); });
}

// Without this, a GTK program's allocations would all be blamed on g_malloc. GLib's slice allocator has no
// symbols, so its frames are named after the library.
bool is_glibs_allocator(const FunctionInfo* frame) {
  return frame->module.find("/libglib-2.0.so") != std::string::npos &&
         matches_any(frame->name, {"g_*alloc*", "g_str*dup*", "g_memdup*", "libglib-2.0.so*"});
}

// For a program with no debug information. A C++ function in a namespace `core` differs by its parameters.
bool is_rusts_library(const FunctionInfo* frame) {
  return trace::bare_name(frame->name) == frame->name &&
         matches_any(frame->name, {"alloc::*", "core::*", "hashbrown::*", "<alloc::*", "<core::*", "<std::*",
                                   "<hashbrown::*", "<* as alloc::*", "__rust*", "__rdl_*"});
}

bool is_plumbing(const FunctionInfo* frame) {
  return is_in_runtime(frame) || is_glibs_allocator(frame) || is_rusts_library(frame) ||
         trace::is_system_source(frame->file) ||
         matches_any(trace::bare_name(frame->name),
                     {"std::*", "__gnu_cxx::*", "__gthread_*", "operator new*", "__cxa_*"});
}

// Whether a function of the C or C++ runtime allocates blocks that the program cannot or must not free.
bool keeps_what_it_allocates(const FunctionInfo* frame) {
  return frame->module.find("/ld-linux") != std::string::npos ||
         matches_any(frame->name, {"_IO_*doalloc*",
                                   "*setlocale",
                                   "*tzset*",
                                   "__tz*",
                                   "_nl_*",
                                   "__gconv_get*",
                                   "__gconv_load*",
                                   "__gconv_find*",
                                   "*sync_with_stdio*",
                                   "*localtime*",
                                   "*mktime",
                                   "*gmtime*",
                                   "*strftime*",
                                   "*gettext",
                                   "*textdomain*",
                                   "getpw*",
                                   "getgr*",
                                   "__nss_*",
                                   "*setenv",
                                   "putenv",
                                   "*atexit*",
                                   "dlerror",
                                   "dlopen",
                                   "dlsym",
                                   "pthread_setspecific",
                                   "__register_atfork",
                                   "*strerror*"});
}

// Returns end() only if the stack is empty.
trace::Stack::const_iterator find_blamed(const trace::Stack& stack) {
  const auto outside = std::find_if_not(stack.begin(), stack.end(), is_in_runtime);
  const auto blamed = std::find_if_not(outside, stack.end(), is_plumbing);
  if (blamed != stack.end()) return blamed;
  return outside != stack.end() ? outside : stack.begin();
}

Site find_site(const trace::Stack& stack) {
  if (stack.empty()) return {"(no call stack)", "", 0, false};
  const FunctionInfo& blamed = **find_blamed(stack);
  // Whatever the loader runs, such as libstdc++'s constructors, has the loader among these frames.
  const auto outside = std::find_if_not(stack.begin(), stack.end(), is_in_runtime);
  const bool kept = std::any_of(stack.begin(), outside, keeps_what_it_allocates);
  return {blamed.name, blamed.file, blamed.line, kept};
}

}  // namespace

trace::Stack frames_from_site(const trace::Stack* stack) {
  return stack != nullptr ? trace::Stack(find_blamed(*stack), stack->end()) : trace::Stack();
}

bool is_own_frame(const FunctionInfo* frame) { return !is_plumbing(frame) && frame->name != "_start"; }

std::string Site::text() const {
  return file.empty() ? function : fmt::format("{}  {}:{}", function, file.substr(file.rfind('/') + 1), line);
}

base::Row& Site::add_to(base::Row& row) const {
  return row.add("name", function).add("file", file).add("line", line);
}

const Site& Blame::site_of(const trace::Stack* stack) {
  const Site*& site = by_stack_[stack];
  if (site == nullptr) site = &*sites_.insert(find_site(stack != nullptr ? *stack : trace::Stack())).first;
  return *site;
}

}  // namespace shmtrace::ctl
