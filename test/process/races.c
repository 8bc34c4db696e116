/* races SCENARIO: does two things at once that the runtime has a hand in. */
#include <dlfcn.h>
#include <link.h>
#include <shmtrace/shmtrace.h>
#include <stdatomic.h>

#include "test/process/program.h"

enum { kForks = 300 };
static atomic_int finished;

static void touch(const char* library) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD);
  if (handle != NULL) dlclose(handle);
}

static void* keep_closing(void* unused) {
  while (!finished) touch("libc.so.6");
  return unused;
}

static int touch_each(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)size, (void)unused;
  touch(object->dlpi_name);
  return 0;
}

static void* keep_updating(void* unused) {
  for (int n = 0; !finished; ++n) SHMTRACE_STATE("race:state", SHMTRACE_FIELD(key, 1), n);
  return unused;
}

static void fork_beside(void* (*body)(void*)) {
  const pthread_t thread = start_thread(body, 0);
  for (int i = 0; i < kForks; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(body == keep_closing && dlopen("libm.so.6", RTLD_NOW) == NULL);
    await_success(child);
  }
  finished = 1;
  pthread_join(thread, NULL);
}

static void descend(int depth) {
  SHMTRACE_BEGIN("race:deep", depth);
  if (depth < 500) descend(depth + 1);
  SHMTRACE_END("race:deep", depth);
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  if (is(argv[1], "close-in-callback")) {
    const pthread_t thread = start_thread(keep_closing, 0);
    for (int i = 0; i < 5000; ++i) dl_iterate_phdr(touch_each, NULL);
    finished = 1;
    pthread_join(thread, NULL);
  } else if (is(argv[1], "fork-while-closing")) {
    fork_beside(keep_closing);
  } else if (is(argv[1], "fork-while-updating")) {
    SHMTRACE_STATE("race:state", SHMTRACE_FIELD(key, 1), SHMTRACE_FIELD(n, 0));
    fork_beside(keep_updating);
  } else if (is(argv[1], "deep")) {
    descend(0);
  } else if (is(argv[1], "reload")) {
    for (int i = 0; i < 20; ++i) CHECK(dlclose(dlopen(argv[2], RTLD_NOW)) == 0);
  } else if (is(argv[1], "orphan-execs")) {
    say("ready");
    await_line();
    CHECK(daemon(1, 1) == 0);
    await_line();
    execl(argv[0], argv[0], "new-image", NULL);
  } else {
    SHMTRACE_EVENT("race:new_image");
    say("done");
  }
  return 0;
}
