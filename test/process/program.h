/* What the traced programs of this folder share. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                             \
  do {                                                                                               \
    if (!(condition)) {                                                                              \
      dprintf(2, "%s:%d: %s failed (errno: %s)\n", __FILE__, __LINE__, #condition, strerror(errno)); \
      _exit(99);                                                                                     \
    }                                                                                                \
  } while (0)

/* An event that says who really emitted it, for the test to compare with what the trace says. */
#define SIGNED_EVENT(name, number)                                                    \
  SHMTRACE_EVENT(name, SHMTRACE_FIELD(n, number), SHMTRACE_FIELD(true_pid, getpid()), \
                 SHMTRACE_FIELD(true_tid, gettid()))

static inline int is(const char* text, const char* other) { return strcmp(text, other) == 0; }

static inline void say(const char* line) { dprintf(1, "%s\n", line); }

/* Reads a line of standard input, unbuffered so that forks can share it. Returns 0 at the end. */
static inline int read_line(char* line, size_t capacity) {
  size_t size = 0;
  char c = 0;
  while (read(0, &c, 1) == 1 && c != '\n') {
    if (size + 1 < capacity) line[size++] = c;
  }
  line[size] = '\0';
  return c == '\n';
}

static inline int await_line(void) {
  char line[8];
  return read_line(line, sizeof line);
}

static inline void await_success(pid_t child) {
  int status = 0;
  CHECK(child > 0);
  while (waitpid(child, &status, 0) < 0) CHECK(errno == EINTR);
  if (status != 0) dprintf(2, "a child's wait status is %#x\n", status);
  CHECK(status == 0);
}

static inline pthread_t start_thread(void* (*body)(void*), long argument) {
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, (size_t)256 * 1024);
  CHECK(pthread_create(&thread, &small, body, (void*)argument) == 0);
  pthread_attr_destroy(&small);
  return thread;
}

static inline void run_thread(void* (*body)(void*), long argument) {
  pthread_join(start_thread(body, argument), NULL);
}
