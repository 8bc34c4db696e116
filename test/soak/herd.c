/* herd LEDGER: keeps 50 processes emitting, forking, running themselves again and being killed, until its
 * input ends. Each process image takes a row of the ledger, and counts there what it has emitted. */

#include <fcntl.h>
#include <poll.h>
#include <shmtrace/shmtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/soak/ledger.h"

enum { kHerd = 50, kPauseUs = 20000 };

static struct Ledger* ledger;
static char* arguments[] = {"herd", NULL, "worker", NULL};

static int take_row(void) {
  const int row = __atomic_fetch_add(&ledger->count, 1, __ATOMIC_SEQ_CST);
  if (row >= kLedgerRows) abort();
  ledger->rows[row].pid = getpid();
  return row;
}

/* A kill can come between the event and its count. */
static void emit(int row) {
  const int n = ledger->rows[row].emitted;
  SHMTRACE_SCOPE("toggled:span", n);
  SHMTRACE_EVENT("soak:n", row, n);
  __atomic_store_n(&ledger->rows[row].emitted, n + 1, __ATOMIC_SEQ_CST);
}

static void leave(int row) { ledger->rows[row].left = 1; }

static void be_child(void) {
  const int row = take_row();
  for (int i = 0; i < 200; ++i) emit(row);
  leave(row);
  _exit(0);
}

static void work(int for_ever) {
  const int row = take_row();
  unsigned seed = (unsigned)row;
  while (!__atomic_load_n(&ledger->stopping, __ATOMIC_SEQ_CST)) {
    emit(row);
    usleep(kPauseUs);
    const int dice = rand_r(&seed) % 500;
    if (dice < 2) {
      if (fork() == 0) be_child();
      wait(NULL);
    }
    if (for_ever || dice < 498) continue;
    leave(row);
    if (dice == 498) execv("/proc/self/exe", arguments);
    exit(0);
  }
  leave(row);
  exit(0);
}

static pid_t start_worker(int for_ever) {
  const pid_t pid = fork();
  if (pid < 0) abort();
  if (pid != 0) return pid;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  work(for_ever);
  return 0;
}

int main(int argc, char** argv) {
  const int fd = open(argv[1], O_RDWR | O_CREAT, 0600);
  if (fd < 0 || ftruncate(fd, sizeof *ledger) != 0) abort();
  ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  arguments[1] = argv[1];
  if (argc > 2) work(0);

  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_t workers[kHerd];
  for (int i = 0; i < kHerd; ++i) workers[i] = start_worker(i == 0);
  printf("%d\n", workers[0]);
  fflush(stdout);

  unsigned seed = 1;
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 100) == 0;) {
    kill(workers[1 + rand_r(&seed) % (kHerd - 1)], SIGKILL);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (status != 0 && status != SIGKILL) abort();
      for (int i = 0; i < kHerd; ++i) workers[i] = workers[i] == ended ? start_worker(0) : workers[i];
    }
  }
  __atomic_store_n(&ledger->stopping, 1, __ATOMIC_SEQ_CST);
  while (wait(NULL) > 0) {
  }
  return 0;
}
