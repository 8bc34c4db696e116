// A tool's mapping of a shared file.
#pragma once

#include <csignal>
#include <cstdint>
#include <memory>

namespace shmtrace::shm {

/// Installs a SIGBUS handler, after which a file that shrinks under a Mapping reads as zeroes instead of
/// killing the process. For single-threaded tools; the control library leaves its host's signals alone.
void guard_mappings();
bool mappings_are_guarded();

/// Holds no descriptor, so a collector can have any number. Throws std::runtime_error.
class Mapping {
 public:
  Mapping(int fd, uint64_t size, bool writable);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  char* base() const { return base_; }
  /// Whether the guard had to stand in for a part of the file.
  bool faulted() const { return faulted_ != 0; }

 private:
  friend void guard_mappings();
  static void on_bus_error(int signal, siginfo_t* info, void* context);

  struct Region;
  std::unique_ptr<Region> region_;
  char* base_;
  uint64_t size_;
  volatile sig_atomic_t faulted_ = 0;
};

}  // namespace shmtrace::shm
