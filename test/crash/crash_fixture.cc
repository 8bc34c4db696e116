#include "test/crash/crash_fixture.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace shmtrace::test {
namespace {

bool enter_mount_namespace() {
  if (unshare(CLONE_NEWNS) != 0) {
    const std::string uid = std::to_string(geteuid());
    const std::string gid = std::to_string(getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", uid + " " + uid + " 1");
    write_file("/proc/self/gid_map", gid + " " + gid + " 1");
  }
  return mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

}  // namespace

SmallDisk::SmallDisk(std::string path, int kibibytes) : path_(std::move(path)) {
  mkdir(path_.c_str(), 0700);
  const std::string options = "mode=700,size=" + std::to_string(kibibytes) + "k";
  mounted_ = enter_mount_namespace() && mount("none", path_.c_str(), "tmpfs", 0, options.c_str()) == 0;
}

SmallDisk::~SmallDisk() {
  if (mounted_) umount2(path_.c_str(), MNT_DETACH);
}

void SmallDisk::fill() const {
  const Result filled = run({"dd", "if=/dev/zero", "of=" + path_ + "/ballast", "bs=4k", "count=65536"});
  EXPECT_EQ(filled.status, 1) << filled;
}

void SmallDisk::make_room() const { unlink((path_ + "/ballast").c_str()); }

Process CrashTest::start_actor(const Args& commands, const ProcessOptions& options) {
  Process actor = start("actor", commands, options);
  actor.expect_line("ready");
  return actor;
}

void CrashTest::tell(Process& actor, const std::string& command) {
  actor.write_line(command);
  actor.expect_line("done");
}

void CrashTest::start_session(const std::string& on_full, int count, const std::string& size) {
  shmtrace_ok({"create", "default", "--on-full", on_full, "--subbuf-size", size, "--num-subbuf",
               std::to_string(count)});
  shmtrace_ok({"enable", "*"});
  shmtrace_ok({"start"});
}

Trace CrashTest::snapshot() {
  const std::string directory = scratch("snapshot-" + std::to_string(++traces_));
  shmtrace_ok({"snapshot", "-o", directory});
  return read_trace(directory);
}

Trace CrashTest::recover(const Args& targets) {
  const std::string directory = scratch("recovered-" + std::to_string(++traces_));
  shmtrace_ok(concat({"recover", "-o", directory}, targets));
  return read_trace(directory);
}

Trace CrashTest::end_collector(Process& collector) const {
  const Result ended = collector.stop(SIGTERM);
  EXPECT_EQ(ended.status, 0) << ended;
  return read_trace(output());
}

std::vector<std::string> CrashTest::segments() const {
  std::vector<std::string> names = list_directory(shm_dir());
  std::erase_if(names, [](const std::string& name) { return name == "control" || name == "ballast"; });
  return names;
}

std::string CrashTest::segment_of(pid_t pid) const {
  for (const std::string& name : segments()) {
    if (name.starts_with("segment-" + std::to_string(pid) + "-")) return shm_dir() + "/" + name;
  }
  return "";
}

Numbers numbers(const TraceEvents& events) {
  Numbers found;
  for (const TraceEvent& event : events) {
    if (event.name != "app:n") continue;
    const Value fields = event.fields();
    const int64_t n = found.emplace_back(fields["n"].integer());
    if (fields["text"].string() != std::string(1 + n % 40, char('a' + n % 26)))
      throw std::runtime_error("a torn event: " + event.scopes);
  }
  return found;
}

::testing::AssertionResult are_last_before(const Numbers& found, int64_t end) {
  if (!found.empty() && found == iota(found.size(), end - int64_t(found.size())))
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << found.size() << " numbers that are not the last before " << end
                                       << ": " << ::testing::PrintToString(found);
}

int64_t witnessed(const std::string& path) {
  int64_t count = 0;
  if (exists(path)) read_file(path).copy(reinterpret_cast<char*>(&count), sizeof count);
  return count;
}

void overwrite(const std::string& path, uint64_t offset, std::string_view bytes) {
  const int fd = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  EXPECT_EQ(pwrite(fd, bytes.data(), bytes.size(), off_t(offset)), ssize_t(bytes.size())) << path;
  close(fd);
}

void wait_until_stopped(const Process& process) {
  const std::string stat = "/proc/" + process.pid_text() + "/stat";
  wait_until([&] { return read_file(stat).find(") T ") != std::string::npos; }, "a process to stop");
}

}  // namespace shmtrace::test
