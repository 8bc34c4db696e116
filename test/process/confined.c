/* Takes away its own rights between events. Usage: confined SCENARIO [DIRECTORY] */
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <shmtrace/shmtrace.h>
#include <sys/mman.h>

#include "test/process/program.h"

enum { kNobody = 65534, kFiles = 8, kEnoughForNewSubBuffers = 2000 };

static void* emit(void* count) {
  for (long n = 0; n < (long)count; ++n) SIGNED_EVENT("confined:after", n);
  return NULL;
}

static int become_nobody(void) { return setgroups(0, NULL) || setgid(kNobody) || setuid(kNobody); }

static int confine(const char* way, const char* directory) {
  if (is(way, "unshare")) return unshare(CLONE_NEWUSER);
  if (is(way, "chroot")) return chroot(directory) || chdir("/");
  if (is(way, "mlockall")) return mlockall(MCL_CURRENT | MCL_FUTURE);
  return is(way, "setuid") ? become_nobody() : 0;
}

/* The files get the lowest descriptors, which a tracer would have been using. */
static void sweep_descriptors(const char* directory) {
  CHECK(close_range(0, ~0U, 0) == 0 && chdir(directory) == 0);
  for (int fd = 0; fd < kFiles; ++fd) {
    const char name[] = {(char)('0' + fd), '\0'};
    CHECK(open(name, O_RDWR | O_CREAT, 0600) == fd && write(fd, "mine", 4) == 4);
  }
  run_thread(emit, kEnoughForNewSubBuffers);
  for (int fd = 0; fd < kFiles; ++fd) CHECK(lseek(fd, 0, SEEK_CUR) == 4);
  CHECK(open("done", O_RDWR | O_CREAT, 0600) == kFiles);
  for (;;) pause();
}

static void fork_worker(int drop) {
  const pid_t child = fork();
  if (child == 0) {
    CHECK(!drop || become_nobody() == 0);
    emit((void*)kEnoughForNewSubBuffers);
    _exit(0);
  }
  await_success(child);
}

int main(int argc, char** argv) {
  CHECK(argc > 1 && errno == 0);
  SIGNED_EVENT("confined:before", 0);
  CHECK(errno == 0);
  if (is(argv[1], "sweep")) sweep_descriptors(argv[2]);
  if (is(argv[1], "workers")) {
    for (int i = 0; i < 3; ++i) fork_worker(1);
    return 0;
  }
  if (confine(argv[1], argv[2]) != 0) {
    say("refused");
    return 0;
  }
  run_thread(emit, kEnoughForNewSubBuffers);
  if (getenv("THEN_FORK") != NULL) fork_worker(0);
  say("done");
  await_line();
  return 0;
}
