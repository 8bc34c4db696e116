#include <shmtrace/control.h>
#include <shmtrace/shmtrace.h>

int main(int argc, char**) {
  shmtrace::Control control;
  if (!control.create("consumer") || !control.destroy("consumer")) return 1;
  SHMTRACE_EVENT("consumer:ran", argc);
}
