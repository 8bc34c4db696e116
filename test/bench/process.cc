#include "test/bench/process.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace shmtrace::test {
namespace {

volatile sig_atomic_t interrupted = 0;

void throw_if_interrupted() {
  if (interrupted && std::uncaught_exceptions() == 0) throw std::runtime_error("interrupted");
}

[[noreturn]] void throw_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// The benchmark has one thread, so its fork child may allocate.
[[noreturn]] void become(Command command, int input, int output) {
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  std::signal(SIGPIPE, SIG_DFL);
  for (std::string& setting : command.environment) putenv(setting.data());
  std::vector<char*> argv;
  for (std::string& word : command.words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const auto user = command.user;
  if (!user || (setgroups(0, nullptr) == 0 && setgid(*user) == 0 && setuid(*user) == 0)) {
    execvp(argv[0], argv.data());
  }
  std::perror(argv[0]);
  _exit(127);
}

}  // namespace

Child::Child(const Command& command) {
  throw_if_interrupted();
  for (const std::string& word : command.words) name_ += (name_.empty() ? "" : " ") + word;
  int input[2];
  int output[2];
  if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot start " + name_);
  if (pid_ == 0) become(command, input[0], output[1]);
  close(input[0]);
  close(output[1]);
  input_ = fdopen(input[1], "w");
  output_ = fdopen(output[0], "r");
}

Child::~Child() {
  stop(SIGTERM);
  if (input_ != nullptr) std::fclose(input_);
  std::fclose(output_);
}

std::string Child::ask(const std::string& line) {
  std::fprintf(input_, "%s\n", line.c_str());
  std::fflush(input_);
  char answer[128];
  const bool answered = std::fgets(answer, sizeof answer, output_) != nullptr;
  throw_if_interrupted();
  if (!answered) throw std::runtime_error("`" + name_ + "` ended without answering '" + line + "'");
  return answer;
}

std::string Child::finish() {
  std::fclose(input_);
  input_ = nullptr;
  std::string text;
  char block[4096];
  while (const size_t size = std::fread(block, 1, sizeof block, output_)) text.append(block, size);
  int status = 0;
  rusage usage{};
  wait4(pid_, &status, 0, &usage);
  peak_mib_ = static_cast<double>(usage.ru_maxrss) / 1024;
  pid_ = 0;
  throw_if_interrupted();
  if (status != 0) throw std::runtime_error("`" + name_ + "` failed");
  return text;
}

void Child::stop(int signal) {
  if (pid_ == 0) return;
  kill(pid_, signal);
  waitpid(pid_, nullptr, 0);
  pid_ = 0;
}

double now_ms(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) throw std::runtime_error("the process being timed has ended");
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
}

double elapsed_ms(const Command& command) {
  const double start = now_ms();
  run(command);
  return now_ms() - start;
}

Scratch::Scratch(const std::string& parent) : path_(parent + "/shmtrace-bench-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw_errno("cannot make a directory in " + parent);
}

Scratch::~Scratch() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  if (error) std::fprintf(stderr, "bench: cannot remove %s: %s\n", path_.c_str(), error.message().c_str());
}

double bytes_in(const std::string& directory) {
  double bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file()) bytes += static_cast<double>(entry.file_size());
  }
  return bytes;
}

std::string disk_directory() {
  const char* chosen = std::getenv("TMPDIR");
  std::string path = chosen != nullptr ? chosen : "/var/tmp";
  struct statfs filesystem {};
  if (statfs(path.c_str(), &filesystem) != 0) throw_errno("cannot write traces to " + path);
  if (filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == RAMFS_MAGIC) {
    throw std::runtime_error(path + " is in memory; set TMPDIR to a directory on a disk");
  }
  return path;
}

void wait_for(const std::string& what, const std::function<bool()>& ready) {
  for (int tries = 0; !ready(); ++tries) {
    throw_if_interrupted();
    if (tries == 1000) throw std::runtime_error("gave up waiting for " + what);
    usleep(10'000);
  }
}

bool was_interrupted() { return interrupted != 0; }

void unwind_on_signals() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace shmtrace::test
