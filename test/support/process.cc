#include "test/support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <fstream>
#include <system_error>
#include <utility>

namespace shmtrace::test {
namespace {

/// Owns a descriptor.
class Fd {
 public:
  Fd() = default;
  ~Fd() { reset(); }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;

  int get() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }
  void reset(int fd = -1) {
    if (const int old = std::exchange(fd_, fd); old >= 0) close(old);
  }

 private:
  int fd_ = -1;
};

int check(int result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

/// Connects one of the child's standard streams to `file`, or else to a pipe whose other end is `ours`.
void connect(int stream, const std::string& file, Fd& ours, Fd& theirs) {
  const bool input = stream == STDIN_FILENO;
  if (!file.empty()) {
    const int flags = input ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
    theirs.reset(check(open(file.c_str(), flags | O_CLOEXEC, 0600), "cannot open " + file));
    return;
  }
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  theirs.reset(ends[input ? 0 : 1]);
  ours.reset(ends[input ? 1 : 0]);
  fcntl(ours.get(), F_SETFL, O_NONBLOCK);
  // Room for the child to go on while the test attends to something else.
  if (!input) fcntl(ours.get(), F_SETPIPE_SZ, 1 << 20);
}

/// Appends what `pipe` holds now. Returns whether there was anything.
bool drain(Fd& pipe, std::string& text) {
  std::array<char, 65536> buffer;
  const ssize_t got = pipe.is_open() ? read(pipe.get(), buffer.data(), buffer.size()) : -1;
  if (got == 0) pipe.reset();
  if (got > 0) text.append(buffer.data(), size_t(got));
  return got > 0;
}

std::vector<char*> pointers_to(Args& strings) {
  std::vector<char*> pointers;
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

Args environment_with(const Args& changes) {
  Args variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + "=";
    std::erase_if(variables, [&](const std::string& variable) { return variable.starts_with(prefix); });
    if (change.starts_with(prefix)) variables.push_back(change);
  }
  return variables;
}

[[noreturn]] void give_up(const char* verb, const char* object) {
  dprintf(STDERR_FILENO, "cannot %s %s: %s\n", verb, object, std::strerror(errno));
  _exit(127);
}

[[noreturn]] void become(char* const* argv, char* const* env, const std::array<Fd, 3>& streams,
                         const ProcessOptions& options) noexcept {
  for (int stream = 0; stream < 3; ++stream) dup2(streams.at(stream).get(), stream);
  close_range(3, ~0U, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) (void)std::signal(number, SIG_DFL);
  if (options.directory.empty() || chdir(options.directory.c_str()) == 0) {
    if (options.before_exec) options.before_exec();
    execvpe(argv[0], argv, env);
  }
  give_up("run", argv[0]);
}

/// The letter that ps shows for a process, or 0 if there is no such process.
char state_of(pid_t pid) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), stat, '\0');
  const size_t name_end = stat.rfind(") ");
  return name_end == std::string::npos ? '\0' : stat[name_end + 2];
}

std::string tail(const std::string& text) {
  constexpr size_t kShown = 4000;
  return text.size() <= kShown ? text : "..." + text.substr(text.size() - kShown);
}

std::string describe(const Result& result) {
  return "\n--- standard output\n" + tail(result.out) + "\n--- standard error\n" + tail(result.err);
}

std::string join(const Args& argv) {
  std::string command;
  for (const std::string& arg : argv) command += (command.empty() ? "" : " ") + arg;
  return command;
}

}  // namespace

struct Process::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (result.pid <= 0) return;
    if (!ended) {
      kill(result.pid, SIGKILL);
      while (waitpid(result.pid, nullptr, 0) < 0 && errno == EINTR) continue;
    }
    drain(err, result.err);
    // gcc's UBSan ignores log_path when ASan is there too.
    if (result.err.find(": runtime error: ") != std::string::npos ||
        result.err.find("Sanitizer: ") != std::string::npos) {
      ADD_FAILURE() << "a sanitizer reported on `" << command << "`:\n" << result.err;
    }
  }

  [[noreturn]] void fail(const std::string& problem) const {
    const std::string fate = ended ? "ended with status " + std::to_string(result.status) : "still running";
    throw std::runtime_error("`" + command + "` (" + fate + "): " + problem + describe(result));
  }

  bool has_ended() {
    int status = 0;
    if (!ended && check(waitpid(result.pid, &status, WNOHANG), "cannot wait for " + command) != 0) {
      ended = true;
      exit_notice.reset();
      result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      result.status = WIFSIGNALED(status) ? 128 + result.signal : WEXITSTATUS(status);
    }
    return ended;
  }

  /// Takes in the child's output until `done`.
  void pump_until(const std::function<bool()>& done, const std::string& what, bool writing = false) {
    const uint64_t deadline = now_ns() + uint64_t(deadline_seconds) * 1'000'000'000;
    while (!done()) {
      has_ended();
      if (now_ns() > deadline) fail("timed out waiting for " + what);
      std::array<pollfd, 4> watched = {{{out.get(), POLLIN, 0},
                                        {err.get(), POLLIN, 0},
                                        {writing ? in.get() : -1, POLLOUT, 0},
                                        {exit_notice.get(), POLLIN, 0}}};
      poll(watched.data(), watched.size(), 1);
      drain(out, result.out);
      drain(err, result.err);
    }
  }

  /// Waits until `text`, which `pipe` fills, contains `part`. Returns where.
  size_t await(const Fd& pipe, const std::string& text, std::string_view part, const std::string& what) {
    pump_until([&] { return text.find(part) != std::string::npos || !pipe.is_open(); }, what);
    if (const size_t at = text.find(part); at != std::string::npos) return at;
    pump_until([&] { return has_ended(); }, what);
    drain(err, result.err);
    fail("its output ended before " + what);
  }

  std::string command;
  int deadline_seconds = 0;
  Fd in, out, err;
  Fd exit_notice;  ///< Only shortens waits, so a kernel may refuse it.
  bool ended = false;
  Result result;
};

Process::Process(const Args& argv, const ProcessOptions& options) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.command = join(argv);
  state.deadline_seconds = options.deadline_seconds;
  (void)std::signal(SIGPIPE, SIG_IGN);

  std::array<Fd, 3> streams;
  connect(STDIN_FILENO, options.stdin_file, state.in, streams[0]);
  connect(STDOUT_FILENO, options.stdout_file, state.out, streams[1]);
  connect(STDERR_FILENO, options.stderr_file, state.err, streams[2]);
  Args arguments = argv;
  Args environment = environment_with(options.env);
  const std::vector<char*> argument_pointers = pointers_to(arguments);
  const std::vector<char*> environment_pointers = pointers_to(environment);
  // The signal comes when the forking thread ends, which only for the main one means that the test has died.
  const bool die_with_test = gettid() == getpid();

  state.result.pid = check(fork(), "cannot fork");
  if (state.result.pid == 0) {
    if (die_with_test) prctl(PR_SET_PDEATHSIG, SIGKILL);
    become(argument_pointers.data(), environment_pointers.data(), streams, options);
  }
  state.exit_notice.reset(int(syscall(SYS_pidfd_open, pid(), 0)));
}

Process::~Process() = default;
Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;

pid_t Process::pid() const { return state_->result.pid; }

void Process::write(std::string_view text) {
  const auto all_written = [&] {
    const ssize_t written = ::write(state_->in.get(), text.data(), text.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) state_->fail("its standard input is closed");
    if (written > 0) text.remove_prefix(size_t(written));
    return text.empty();
  };
  state_->pump_until(all_written, "it to read its input", true);
}

void Process::close_stdin() { state_->in.reset(); }

std::string Process::read_line() {
  std::string& out = state_->result.out;
  const size_t end = state_->await(state_->out, out, "\n", "a line");
  std::string line = out.substr(0, end);
  out.erase(0, end + 1);
  return line;
}

void Process::expect_line(std::string_view expected) {
  const std::string line = read_line();
  if (line != expected) state_->fail("expected the line '" + std::string(expected) + "', not '" + line + "'");
}

void Process::wait_for_stderr(std::string_view text) {
  state_->await(state_->err, state_->result.err, text, "'" + std::string(text) + "' on standard error");
}

void Process::signal(int number) const {
  // Once it is reaped, its pid may be someone else's.
  if (!state_->ended) check(kill(pid(), number), "cannot signal " + state_->command);
}

void Process::suspend() {
  signal(SIGSTOP);
  // Unlike /proc, waitid() tells of a stop only once every thread has stopped.
  const auto stopped = [this] {
    if (state_->has_ended()) state_->fail("it cannot be stopped");
    siginfo_t info{};
    return waitid(P_PID, id_t(pid()), &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
  };
  state_->pump_until(stopped, "it to stop");
}

bool Process::running() { return !state_->has_ended(); }

Result Process::wait() {
  State& state = *state_;
  state.pump_until([&] { return state.has_ended(); }, "it to end");
  state.pump_until([&] { return !drain(state.out, state.result.out) && !drain(state.err, state.result.err); },
                   "its descendants to stop writing");
  return state.result;
}

Result Process::finish() {
  close_stdin();
  return wait();
}

Result Process::stop(int signal_number) {
  signal(signal_number);
  Result result = wait();
  if (signal_number == SIGKILL && result.signal != SIGKILL)
    throw std::runtime_error("`" + state_->command + "` had ended before it was killed" + describe(result));
  return result;
}

Args concat(Args first, const Args& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::function<void()> drop_root_to(uid_t user) {
  return [user] {
    if (geteuid() == 0 && (setgroups(0, nullptr) != 0 || setgid(user) != 0 || setuid(user) != 0))
      give_up("change", "user");
  };
}

std::function<void()> set_limit(int resource, uint64_t most) {
  return [resource, limit = rlimit{most, most}] {
    if (setrlimit(resource, &limit) != 0) give_up("set", "a limit");
  };
}

std::function<void()> limit_locking(uint64_t bytes) {
  return [limit = set_limit(RLIMIT_MEMLOCK, bytes)] {
    prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
    limit();
  };
}

std::function<void()> forbid(std::vector<uint32_t> calls, uint32_t action) {
  return [calls = std::move(calls), action] {
    std::vector<sock_filter> code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
    for (const uint32_t call : calls)
      code.insert(code.end(),
                  {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)});
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog filter{static_cast<uint16_t>(code.size()), code.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
      give_up("set", "a seccomp filter");
  };
}

std::ostream& operator<<(std::ostream& stream, const Result& result) {
  return stream << "status " << result.status << describe(result);
}

Result run(const Args& argv, const ProcessOptions& options) { return Process(argv, options).finish(); }

Result run_ok(const Args& argv, const ProcessOptions& options) {
  Result result = run(argv, options);
  if (result.status == 0) return result;
  throw std::runtime_error("`" + join(argv) + "` ended with status " + std::to_string(result.status) +
                           describe(result));
}

bool is_alive(pid_t pid) {
  const char state = state_of(pid);
  return state != '\0' && state != 'Z' && state != 'X';
}

}  // namespace shmtrace::test
