// Finds the process and the thread of each record, and keeps what the trace's notes say of them.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>

#include "trace/model/process.h"

namespace shmtrace::trace {

/// A reader of several recordings, which may use the same pids.
class RecordSource {
 public:
  /// The number and the host of the recording that the current record is from.
  virtual uint32_t recording() const = 0;
  virtual const std::string& host() const = 0;
  /// True if the current record, which has this origin, is from the kernel and so belongs to no image.
  virtual bool is_from_kernel(Origin origin) const = 0;

 protected:
  ~RecordSource() = default;
};

class ProcessTable {
 public:
  /// With `on_forget`, memory is bounded: processes that ended long ago and idle threads are dropped, and it
  /// is called just before a process is. Without it, everything is kept.
  explicit ProcessTable(const RecordSource& source, std::function<void(Process&)> on_forget = nullptr)
      : source_(source), on_forget_(std::move(on_forget)) {}

  /// The thread of the source's current record. The reference is valid until the next lookup.
  Thread& thread_of(Origin origin) {
    Recent& recent = recent_[uint32_t(origin.tid) % recent_.size()];
    if (recent.thread == nullptr || recent.origin != origin) {
      Thread& thread = find_thread(find_process(origin.pid, origin.image), origin.tid);
      recent = {origin, &thread};
    }
    recent.thread->last_used = ++uses_;
    return *recent.thread;
  }
  /// The same for a context switch, which has no image.
  Thread& thread_of(int32_t pid, int32_t tid) { return find_thread(find_process(pid, std::nullopt), tid); }
  /// The same for a note, which may be a thread's name from the kernel.
  Thread& thread_of_note(const Event& note) {
    return source_.is_from_kernel(note.origin) ? thread_of(note.origin.pid, note.origin.tid)
                                               : thread_of(note.origin);
  }

  /// Applies the source's current record, which is a note: a name, or an image's start or end.
  void add_note(const Event& note);
  /// Marks a process of the current recording as ended, or as between two images.
  void retire(Process& process, Process::Life life);

  const Image& image(ImageKey key) const;
  bool any_image(bool Image::*flag) const;
  /// The name of a thread in the latest process with this pid; empty if there is none.
  std::string thread_name(uint32_t recording, int32_t pid, int32_t tid) const;

  /// Visits the processes of the current recording.
  void for_each_process(const std::function<void(Process&)>& visit);
  /// Calls `on_forget` for each process, and empties the table.
  void forget_all();

 private:
  using Key = std::pair<uint32_t, int32_t>;  ///< The recording and the pid.
  struct Recent {
    Origin origin;
    Thread* thread = nullptr;
  };

  bool forgets() const { return on_forget_ != nullptr; }
  Process& find_process(int32_t pid, std::optional<uint32_t> image);
  Thread& find_thread(Process& process, int32_t tid);
  int32_t claim_pid(int32_t pid);
  void forget_idle_threads(Process& process);

  const RecordSource& source_;
  std::function<void(Process&)> on_forget_;
  std::multimap<Key, Process> processes_;
  std::map<ImageKey, Image> images_;
  std::deque<std::pair<Key, int32_t>> retired_;  ///< With their shown pids, oldest first.
  std::vector<bool> pid_is_shown_;
  int32_t spare_pids_used_ = 0;
  std::array<Recent, 64> recent_{};  ///< A cache for thread_of(), indexed by tid.
  uint64_t uses_ = 0;
};

}  // namespace shmtrace::trace
