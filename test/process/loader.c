/* loader SCENARIO [PLUGIN]...: loads and unloads plugins, which are built from named_plugin.c. */
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>

#include "test/process/program.h"

static void* load_and_run(const char* path) {
  void* handle = dlopen(path, RTLD_NOW);
  CHECK(handle != NULL);
  ((void (*)(void))dlsym(handle, "run"))();
  return handle;
}

static sem_t walking;
static sem_t forked;

static int hold_loader_lock(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)object, (void)size, (void)unused;
  sem_post(&walking);
  sem_wait(&forked);
  return 1;
}

static void* walk(void* unused) {
  dl_iterate_phdr(hold_loader_lock, NULL);
  return unused;
}

/* The child inherits the loader's lock as held, but drops a spare reference without needing it. */
static void close_in_child(const char* path, pid_t (*make_child)(void)) {
  load_and_run(path);
  void* spare = load_and_run(path);
  const pthread_t thread = start_thread(walk, 0);
  sem_wait(&walking);
  const pid_t child = make_child();
  if (child == 0) {
    alarm(50);
    _exit(dlclose(spare));
  }
  sem_post(&forked);
  await_success(child);
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  if (is(argv[1], "close-in-child")) {
    sem_init(&walking, 0, 0);
    sem_init(&forked, 0, 0);
    close_in_child(argv[2], fork);
    close_in_child(argv[2], _Fork);
  } else if (is(argv[1], "unload-in-child")) {
    void* handle = load_and_run(argv[2]);
    const pid_t child = fork();
    if (child == 0) _exit(dlclose(handle));
    await_success(child);
  } else if (is(argv[1], "keep")) {
    for (int i = 2; i < argc; ++i) load_and_run(argv[i]);
  } else if (is(argv[1], "alternate")) { /* COUNT FIRST SECOND: the last one stays loaded. */
    say("ready");
    await_line();
    for (long left = strtol(argv[2], NULL, 10) - 1; left >= 0; --left) {
      void* handle = load_and_run(argv[4 - left % 2]);
      if (left != 0) dlclose(handle);
    }
    say("done");
  } else if (is(argv[1], "rebuild")) { /* The second file takes the first one's path. */
    dlclose(load_and_run(argv[2]));
    say("ready");
    await_line();
    CHECK(rename(argv[3], argv[2]) == 0);
    load_and_run(argv[2]);
  }
  return 0;
}
