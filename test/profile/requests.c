/* Handles a request for each letter of its input: f is fast, s is slow, and p passes a byte to and fro. */
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <stdio.h>
#include <unistd.h>

#include "test/profile/spin.h"

__attribute__((noinline)) void look_up(void) { spin(2); }
__attribute__((noinline)) void compress(void) { spin(200); }
__attribute__((noinline)) void between_requests(void) { spin(2); }
__attribute__((noinline)) long wait_for_disk(void) { return nap(100000); }

static int there[2];
static int back[2];

static void* echo(void* unused) {
  for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {
  }
  return unused;
}

static void ping_pong(void) {
  pthread_t thread;
  if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&thread, NULL, echo, NULL) != 0) abort();
  char byte = 0;
  for (int i = 0; i < 200000; ++i) {
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) abort();
  }
}

__attribute__((noinline)) void handle(int kind) {
  SHMTRACE_SCOPE("app:request", kind);
  if (kind == 'f') look_up();
  if (kind == 'p') ping_pong();
  if (kind != 's') return;
  compress();
  wait_for_disk();
}

static void* serve(void* unused) {
  pthread_setname_np(pthread_self(), "worker");
  for (int kind = '\n'; kind != EOF; kind = getchar()) {
    if (kind == '\n') {
      puts("ready");
      fflush(stdout);
      continue;
    }
    handle(kind);
    between_requests();
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, serve, NULL) != 0 || pthread_join(thread, NULL) != 0;
}
