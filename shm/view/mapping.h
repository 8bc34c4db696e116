// A tool's mapping of a range of a shared file, which survives the file being truncated.
#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>

namespace shmtrace::shm {

/// Installs a SIGBUS handler, after which a file that shrinks under a Mapping reads as zeroes instead of
/// killing the process. Only one thread may then create or access mappings. The control library does not call
/// this, since it leaves its host's signals alone.
void guard_mappings();
bool mappings_are_guarded();

/// Keeps no descriptor open, so a collector can have any number. The constructors throw std::runtime_error.
class Mapping {
 public:
  /// The SIGBUS handler sets `*truncated`, if that is not null, when the file turns out to be too short.
  Mapping(int fd, uint64_t offset, uint64_t size, bool writable, std::atomic<bool>* truncated = nullptr);
  /// Maps `size` bytes from where `other` starts, which must be a page boundary. It needs no descriptor, so
  /// it also works for a file that has been deleted.
  Mapping(const Mapping& other, uint64_t size);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  char* base() const { return base_; }
  uint64_t size() const { return size_; }

 private:
  friend void guard_mappings();
  static void on_bus_error(int signal, siginfo_t* info, void* context);

  struct Region;
  std::unique_ptr<Region> region_;  // Null if it was made from another Mapping.
  char* base_ = nullptr;
  uint64_t size_;
  std::atomic<bool>* truncated_;
};

}  // namespace shmtrace::shm
