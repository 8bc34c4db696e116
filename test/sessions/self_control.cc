// Does what self_control.c does, through the C++ wrapper.
#include <shmtrace/control.h>
#include <shmtrace/shmtrace.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace {

void check(const shmtrace::Result& result) {
  if (result) return;
  std::fprintf(stderr, "error %d: %s\n", int(result.code), result.message.c_str());
  std::exit(1);
}

void emit(int n) {
  SHMTRACE_EVENT("self:a", n);
  SHMTRACE_EVENT("self:b", n);
  SHMTRACE_EVENT("self:c", n);
  SHMTRACE_EVENT("self:off", n);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  shmtrace::Control control;
  check(control.create("self", argv[1]));
  for (const char* name : {"self:a", "self:b", "self:c"}) check(control.enable("self", name, getpid()));
  emit(-1);
  check(control.start("self"));
  for (int n = 0; n < 100; ++n) emit(n);
  check(control.wait("self", 60'000'000'000));
  check(control.stop("self"));
  emit(-2);
  check(control.destroy("self"));
  return 0;
}
