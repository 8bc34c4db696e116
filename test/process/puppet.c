/* Does what each line of its input says, and answers "ok". */
#include <dlfcn.h>
#include <semaphore.h>
#include <shmtrace/shmtrace.h>

#include "test/process/program.h"

static void* plugin;
static sem_t thread_named;

static void* symbol(const char* name) {
  void* found = dlsym(plugin, name);
  CHECK(found != NULL);
  return found;
}

static void load(const char* path) {
  plugin = dlopen(path, RTLD_NOW);
  if (plugin == NULL) dprintf(2, "%s\n", dlerror());
  CHECK(plugin != NULL);
}

static void call(int n) { ((void (*)(int))symbol("plugin_call"))(n); }

static void set(int key, const char* peer) { SHMTRACE_STATE("conn:open", key, peer); }

static void* idle(void* name) {
  pthread_setname_np(pthread_self(), name);
  sem_post(&thread_named);
  for (;;) pause();
  return NULL;
}

/* The child takes over the input; the parent waits for it. */
static void hand_over(void) {
  const pid_t child = fork();
  if (child == 0) return;
  set(1, "the parent's later value");
  await_success(child);
  _exit(0);
}

static void obey(const char* verb, int n, const char* text) {
  if (is(verb, "emit")) SHMTRACE_EVENT("puppet:event", n);
  if (is(verb, "set")) set(n, text);
  if (is(verb, "clear")) SHMTRACE_STATE_CLEAR("conn:open", SHMTRACE_FIELD(key, n));
  if (is(verb, "fork")) hand_over();
  if (is(verb, "name")) pthread_setname_np(pthread_self(), text);
  if (is(verb, "load")) load(text);
  if (is(verb, "call")) call(n);
  if (is(verb, "unload")) CHECK(dlclose(plugin) == 0);
  if (is(verb, "load_through_plugin")) CHECK(((void* (*)(const char*))symbol("plugin_load"))(text) != NULL);
  if (is(verb, "thread")) {
    start_thread(idle, (long)text);
    sem_wait(&thread_named);
  }
  for (int i = 0; i < n && is(verb, "fill"); ++i) set(i, text);
  for (int i = 0; i < n && is(verb, "flood"); ++i) SHMTRACE_EVENT("puppet:flood", i);
  for (int i = 0; i < n && is(verb, "reload"); ++i) {
    load(text);
    call(i);
    CHECK(dlclose(plugin) == 0);
  }
}

/* A line is "VERB NUMBER TEXT". */
int main(void) {
  sem_init(&thread_named, 0, 0);
  say("ready");
  for (char line[4096]; read_line(line, sizeof line); say("ok")) {
    char* rest = line;
    const char* verb = strsep(&rest, " ");
    const int n = atoi(strsep(&rest, " "));
    obey(verb, n, rest);
  }
  return 0;
}
