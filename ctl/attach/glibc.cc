// Two of these things are private to glibc. If either is not as expected, the process is refused.
#include "ctl/attach/glibc.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "ctl/attach/proc_files.h"

namespace shmtrace::ctl {
namespace {

[[noreturn]] void refuse_unknown_glibc(std::string_view missing) {
  throw Refusal(fmt::format(
      "its glibc is older than 2.35 or unknown to us ({} was not found); record it as a command", missing));
}

std::string bytes_in(int32_t pid, AddressRange range) {
  std::string bytes(range.size(), '\0');
  if (!read_memory(pid, range.begin, bytes.data(), bytes.size())) throw ImageGone();
  return bytes;
}

// The loader's state has three recursive mutexes in a row, and nothing else in it looks like that. The first
// two are dl_load_lock and dl_load_write_lock.
uint64_t find_loader_locks(int32_t pid, AddressRange state) {
  const std::string bytes = bytes_in(pid, state);
  const auto is_recursive = [](const pthread_mutex_t& mutex) {
    return mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE && mutex.__data.__lock >= 0 &&
           mutex.__data.__lock <= 2 && mutex.__data.__list.__prev == nullptr &&
           mutex.__data.__list.__next == nullptr;
  };
  std::vector<uint64_t> found;
  pthread_mutex_t locks[3];
  for (size_t at = 0; at + sizeof locks <= bytes.size(); at += alignof(pthread_mutex_t)) {
    memcpy(locks, &bytes[at], sizeof locks);
    if (std::ranges::all_of(locks, is_recursive)) found.push_back(state.begin + at);
  }
  if (found.size() != 1) refuse_unknown_glibc("the loader's lock");
  return found[0];
}

}  // namespace

Glibc::Glibc(const ProcessImage& image) {
  constexpr std::string_view kLibc = "libc.so.6";
  const auto copies = std::ranges::count(image.modules(), kLibc, &ImageModule::name);
  const ImageModule* found_loader = image.module_named("ld-linux");
  if (copies == 0 || found_loader == nullptr)
    throw Refusal("it does not use glibc 2.35 or later, as shmtrace's libraries do; try --profile");
  if (copies > 1) throw Refusal("it has several copies of libc, as after dlmopen; record it as a command");
  libc = *image.module_named(kLibc);
  loader = *found_loader;

  const auto symbol = [&](const ImageModule& module, std::string_view name) {
    const auto found = image.find(module, name);
    if (!found) refuse_unknown_glibc(name);
    return *found;
  };
  symbol(libc, "_dl_find_object");  // The runtime needs it.
  errno_location = symbol(libc, "__errno_location").begin;
  dlerror_offset = symbol(libc, "__libc_dlerror_result").begin - symbol(libc, "errno").begin;
  load_lock = find_loader_locks(image.pid(), symbol(loader, "_rtld_global"));
  list_lock = load_lock + sizeof(pthread_mutex_t);
  timed_lock = symbol(libc, "pthread_mutex_timedlock").begin;
  unlock = symbol(libc, "pthread_mutex_unlock").begin;
  dlopen = symbol(libc, "dlopen").begin;
  dlsym = symbol(libc, "dlsym").begin;
  dlerror = symbol(libc, "dlerror").begin;
  register_atfork = symbol(libc, "__register_atfork").begin;
  finalize = symbol(libc, "__cxa_finalize").begin;

  const std::string code = bytes_in(image.pid(), libc.code);
  const auto instructions = [&](std::string_view bytes, const char* name) {
    const void* found = memmem(code.data(), code.size(), bytes.data(), bytes.size());
    if (found == nullptr) refuse_unknown_glibc(name);
    return libc.code.begin + (static_cast<const char*>(found) - code.data());
  };
  using std::string_view_literals::operator""sv;
  system_call = instructions("\x0f\x05\xc3"sv, "a plain system call");
  restorer = instructions("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv, "the return from a signal handler");
}

}  // namespace shmtrace::ctl
