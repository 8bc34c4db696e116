// Files, locks, futexes and signal masks, through raw system calls.
#include "shm/system.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "shm/text.h"

// In a dynamic program, where the kernel left argc, the arguments and the environment.
extern "C" void* __libc_stack_end;

namespace shmtrace::shm {
namespace {

constexpr uint64_t signal_bit(int signal) { return uint64_t{1} << (signal - 1); }

// Blocking a fault's signal would turn a handled fault into death.
constexpr uint64_t kAsynchronousSignals = ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                                            signal_bit(SIGFPE) | signal_bit(SIGTRAP) | signal_bit(SIGSYS));

struct flock one_byte(short type, uint64_t byte) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(byte);
  range.l_len = 1;
  return range;
}

}  // namespace

Fd open_at(int directory, const char* name, int flags) {
  return Fd(sys(SYS_openat, directory, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600));
}

bool stat_of(int fd, struct stat& result) { return sys(SYS_newfstatat, fd, "", &result, AT_EMPTY_PATH) == 0; }

size_t read_file(const char* path, char* buffer, size_t capacity) {
  const Fd file = open_at(AT_FDCWD, path, O_RDONLY);
  const long size = file ? sys(SYS_pread64, file.get(), buffer, capacity, 0) : 0;
  return size > 0 ? size : 0;
}

int write_at(int fd, const void* data, size_t size, uint64_t offset) {
  for (size_t done = 0; done < size;) {
    const long step =
        sys(SYS_pwrite64, fd, static_cast<const char*>(data) + done, size - done, offset + done);
    if (step <= 0) return step == 0 ? ENOSPC : static_cast<int>(-step);
    done += step;
  }
  return 0;
}

uint64_t file_size_limit() {
  rlimit limit{};
  return sys(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit) == 0 ? limit.rlim_cur : 0;
}

// The variables where the kernel left them, each ended by a NUL. Empty without /proc.
static std::string_view initial_environment() {
  constexpr int kStartField = 50;
  char buffer[1024];
  std::string_view fields(buffer, read_file("/proc/self/stat", buffer, sizeof buffer));
  // The second field is the name, in brackets, and may have spaces in it.
  fields.remove_prefix(fields.rfind(')') + 1);
  for (int number = 2; number < kStartField; ++number) take_until(fields, ' ');
  const uint64_t start = leading_number(take_until(fields, ' '));
  const uint64_t end = leading_number(fields);
  return start != 0 && start < end ? std::string_view(reinterpret_cast<const char*>(start), end - start) : "";
}

std::string_view environment_variable(const char* name) {
  if (environ != nullptr) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
  }
  if (getauxval(AT_SECURE) != 0) return {};
  // In `ld.so ./app`, the loader has rearranged the stack in a way that depends on its version.
  if (getauxval(AT_BASE) == 0) {
    for (std::string_view rest = initial_environment(); !rest.empty();) {
      std::string_view text = take_until(rest, '\0');
      if (take_prefix(text, name) && take_prefix(text, "=")) return text;
    }
    return {};
  }
  const long argc = *static_cast<const long*>(__libc_stack_end);
  for (char** entry = static_cast<char**>(__libc_stack_end) + argc + 2; *entry != nullptr; ++entry) {
    std::string_view text = *entry;
    if (take_prefix(text, name) && take_prefix(text, "=")) return text;
  }
  return {};
}

std::string_view initial_arguments() {
  if (getauxval(AT_BASE) == 0) return {};
  const long argc = *static_cast<const long*>(__libc_stack_end);
  char** const argv = static_cast<char**>(__libc_stack_end) + 1;
  const char* const first = argv[0];
  const char* end = first;
  // The program may have reordered them or put others in their place.
  if (first < reinterpret_cast<const char*>(argv)) return {};
  for (long i = 0; i < argc; ++i) {
    if (argv[i] != end) return {};
    end += strlen(end) + 1;
  }
  return {first, end};
}

char* map_memory(void* address, size_t size, int protection, int flags, int fd, uint64_t offset) {
  const long result = sys(SYS_mmap, address, size, protection, flags, fd, offset);
  return result < 0 ? nullptr : reinterpret_cast<char*>(result);
}

// Cached, since a fork child would take a page fault to reach libc's code.
size_t page_size() {
  static constinit std::atomic<size_t> known{0};
  if (known.load(std::memory_order_relaxed) == 0) known.store(getpagesize(), std::memory_order_relaxed);
  return known.load(std::memory_order_relaxed);
}

bool lock_byte(int fd, uint64_t byte, LockMode mode) {
  const int type = mode == LockMode::kRelease ? F_UNLCK : mode == LockMode::kShare ? F_RDLCK : F_WRLCK;
  struct flock range = one_byte(static_cast<short>(type), byte);
  return sys(SYS_fcntl, fd, F_OFD_SETLK, &range) == 0;
}

bool lock_byte_within(int fd, uint64_t byte, uint64_t patience_ns) {
  constexpr long kPauseNs = 200'000;
  for (uint64_t waited = 0; !lock_byte(fd, byte, LockMode::kTry); waited += kPauseNs) {
    if (waited >= patience_ns) return false;
    const timespec pause{0, kPauseNs};
    sys(SYS_nanosleep, &pause, nullptr);
  }
  return true;
}

bool byte_is_locked(int fd, uint64_t byte) {
  struct flock range = one_byte(F_WRLCK, byte);
  return sys(SYS_fcntl, fd, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

void futex_wait(const std::atomic<uint32_t>& word, uint32_t expected, uint64_t timeout_ns) {
  const timespec timeout{static_cast<time_t>(timeout_ns / 1'000'000'000),
                         static_cast<long>(timeout_ns % 1'000'000'000)};
  sys(SYS_futex, &word, FUTEX_WAIT, expected, &timeout, nullptr, 0);
}

void futex_wake_all(const std::atomic<uint32_t>& word) {
  sys(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void SignalBlock::block() {
  blocked_ = sys(SYS_rt_sigprocmask, SIG_BLOCK, &kAsynchronousSignals, &saved_, sizeof saved_) == 0;
  // Inside another block there is nothing to undo.
  constexpr uint64_t kUnblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);
  if ((kAsynchronousSignals & ~kUnblockable & ~saved_) == 0) blocked_ = false;
}

void SignalBlock::unblock() {
  if (std::exchange(blocked_, false)) sys(SYS_rt_sigprocmask, SIG_SETMASK, &saved_, nullptr, sizeof saved_);
}

}  // namespace shmtrace::shm
