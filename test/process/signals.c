/* signals all|none|own-group: prints its pid, then a line for each signal that it handles, until its input
 * ends. With "none" it handles no signal, and echoes its input. */
#include <shmtrace/shmtrace.h>
#include <signal.h>

#include "test/process/program.h"

static void on_signal(int number, siginfo_t* info, void* context) {
  (void)context;
  SHMTRACE_EVENT("signals:got", number);
  info->si_code == SI_QUEUE ? dprintf(1, "%d with %d\n", number, info->si_value.sival_int)
                            : dprintf(1, "%d\n", number);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigfillset(&action.sa_mask);
  for (int number = 1; number < NSIG && !is(argv[1], "none"); ++number) sigaction(number, &action, NULL);
  if (is(argv[1], "own-group")) CHECK(setpgid(0, 0) == 0);
  dprintf(1, "%d\n", getpid());
  for (char line[32]; read_line(line, sizeof line); say(line)) SHMTRACE_EVENT("signals:line");
  return 0;
}
