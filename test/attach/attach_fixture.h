// Starts programs, attaches to them, and looks into them through /proc as an independent judge.
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "test/support/support.h"

namespace shmtrace::test {

inline std::string proc_file(pid_t pid, const std::string& name) {
  return read_file("/proc/" + std::to_string(pid) + "/" + name);
}

inline std::string between(const std::string& text, const std::string& before, const std::string& after) {
  const size_t found = text.find(before);
  if (found == std::string::npos) throw std::runtime_error("no '" + before + "' in: " + text);
  const size_t start = found + before.size();
  return text.substr(start, text.find(after, start) - start);
}

struct Mapping {
  uint64_t begin;
  uint64_t end;
  bool is_writable;
  bool is_code;
  std::string name;  ///< Of the file, without its folder.
};

/// The readable, private mappings of files.
inline std::vector<Mapping> file_mappings(pid_t pid) {
  std::vector<Mapping> mappings;
  for (const std::string& line : split_lines(proc_file(pid, "maps"))) {
    const std::vector<std::string> words = split_words(line);
    if (words.size() < 6 || words[5][0] != '/' || words[1][0] != 'r' || words[1][3] != 'p') continue;
    mappings.push_back({std::stoull(line, nullptr, 16),
                        std::stoull(line.substr(line.find('-') + 1), nullptr, 16), words[1][1] == 'w',
                        words[1][2] == 'x', words[5].substr(words[5].rfind('/') + 1)});
  }
  return mappings;
}

inline std::string memory_of(pid_t pid, uint64_t begin, uint64_t end) {
  std::string bytes(end - begin, '\0');
  const int file = open(("/proc/" + std::to_string(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC);
  const ssize_t size = pread(file, bytes.data(), bytes.size(), static_cast<off_t>(begin));
  close(file);
  if (size != static_cast<ssize_t>(bytes.size()))
    throw std::runtime_error("cannot read the memory at " + std::to_string(begin) +
                             " of: " + proc_file(pid, "maps"));
  return bytes;
}

/// The code and the read-only data of a process, with its protected GOT entries.
class Snapshot {
 public:
  /// Leaves out the module named `passing`, which comes and goes.
  explicit Snapshot(pid_t pid, std::string passing = "") : passing_(std::move(passing)) {
    for (const Mapping& mapping : file_mappings(pid)) {
      if (mapping.is_writable || !is_watched(mapping)) continue;
      parts_[mapping.begin] = memory_of(pid, mapping.begin, mapping.end);
      if (mapping.is_code) code_.push_back(mapping.begin);
    }
  }

  /// Counts the pages that differ in `pid` or have become writable, and the words in the program's
  /// writable data, where a lazy GOT is, that lead into our libraries.
  size_t changes_in(pid_t pid) const {
    size_t changes = 0;
    for (const auto& [address, before] : parts_) {
      const std::string now = memory_of(pid, address, address + before.size());
      for (size_t i = 0; i < now.size(); i += 4096)
        changes += now.compare(i, 4096, before, i, 4096) != 0 ? 1 : 0;
    }
    const std::vector<Mapping> mappings = file_mappings(pid);
    for (const Mapping& data : mappings) {
      if (!data.is_writable || !is_watched(data)) continue;
      for (const auto& [address, before] : parts_) changes += data.begin - address < before.size() ? 1 : 0;
      // These two keep our fork handlers and our libraries' addresses.
      if (data.name.starts_with("libc.so") || data.name.starts_with("ld-")) continue;
      changes += words_into_our_libraries(memory_of(pid, data.begin, data.end), mappings);
    }
    return changes;
  }

  /// Counts the bytes of code that differ in `pid`.
  size_t code_bytes_changed_in(pid_t pid) const {
    size_t count = 0;
    for (const uint64_t address : code_) {
      const std::string& before = parts_.at(address);
      const std::string now = memory_of(pid, address, address + before.size());
      if (now == before) continue;
      for (size_t i = 0; i < now.size(); ++i) count += now[i] != before[i] ? 1 : 0;
    }
    return count;
  }

 private:
  bool is_watched(const Mapping& mapping) const {
    return !mapping.name.starts_with("libshmtrace") && mapping.name != passing_ &&
           mapping.name != "ld.so.cache";
  }

  static size_t words_into_our_libraries(const std::string& bytes, std::vector<Mapping> mappings) {
    std::erase_if(mappings, [](const Mapping& mapping) { return !mapping.name.starts_with("libshmtrace"); });
    size_t count = 0;
    for (uint64_t at = 0, word = 0; at < bytes.size(); at += sizeof word) {
      memcpy(&word, &bytes[at], sizeof word);
      for (const Mapping& ours : mappings) count += word >= ours.begin && word < ours.end ? 1 : 0;
    }
    return count;
  }

  std::string passing_;
  std::map<uint64_t, std::string> parts_;
  std::vector<uint64_t> code_;  // The parts that are code.
};

class AttachTest : public TracingTest {
 protected:
  /// Skips where the kernel lets nobody trace; strace is the judge. In a container, all runs under seccomp.
  void SetUp() override {
#ifndef __x86_64__
    EXPECT_TRUE(contains(visit(getpid(), {}).err, "only on x86-64"));
    GTEST_SKIP() << "shmtrace attaches only on x86-64";
#endif
    const Result probe = run({"strace", "-o", "/dev/null", "true"});
    if (probe.status != 0) GTEST_SKIP() << probe.err;
    if (contains(proc_file(getpid(), "status"), "Seccomp:\t2")) force_ = {"--force-attach"};
  }

  /// The program knows nothing of the test's SHMTRACE_DIR.
  static Process launch(const Args& command, ProcessOptions options = {}) {
    options.env.emplace_back("SHMTRACE_DIR");
    Process process(command, options);
    process.expect_line("ready");
    return process;
  }
  static Process launch_busy(const std::string& activity) {
    return launch({program("busy"), activity, program("plugin.so")}, {.deadline_seconds = 600});
  }
  static std::string ask(Process& puppet, const std::string& line) {
    puppet.write_line(line);
    return puppet.read_line();
  }

  std::string trace() const { return scratch("trace"); }
  Args record_arguments(pid_t pid, const Args& options) const {
    return concat(
        concat({"record", "--force", "-o", trace(), "--pid", std::to_string(pid), "--attach"}, force_),
        options);
  }
  /// Returns once the recording has begun.
  Process attach(const Process& target, const Args& options) const {
    Process tool = start_shmtrace(record_arguments(target.pid(), options));
    tool.wait_for_stderr("recording process");
    return tool;
  }
  /// Ends a recording, which must not have warned.
  static Result finish(Process& tool) {
    Result result = tool.stop(SIGINT);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_FALSE(contains(result.err, "warning"));
    return result;
  }
  /// Attaches, records for a moment, and detaches.
  Result visit(pid_t pid, const Args& options) const {
    return shmtrace(record_arguments(pid, concat(options, {"--duration", "2ms"})));
  }

  static void expect_clean_end(Process& busy) {
    const Result result = busy.stop(SIGTERM);
    EXPECT_EQ(result.status, 0) << result;
  }
  size_t journals() const {
    size_t count = 0;
    for (const std::string& name : list_directory(shm_dir())) count += name.starts_with("attached-") ? 1 : 0;
    return count;
  }

  Args force_;
};

/// What busy.c can do. From "epoll_wait" on, they are system calls to wait in.
inline const std::vector<std::string> kActivities = {
    "malloc",    "dlopen", "signals", "registers", "malloc+dlopen", "malloc+fork", "epoll_wait",
    "nanosleep", "poll",   "read",    "recv",      "sem_wait",      "sigsuspend",  "sigtimedwait"};

}  // namespace shmtrace::test
