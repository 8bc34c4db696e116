// A key-value server with one marker and one latency bug, which docs/tutorial.md finds.
//
// It opens no socket, and makes up its own requests: 10,000, or as many as its argument says.

#define _GNU_SOURCE
#include <pthread.h>
#include <shmtrace/shmtrace.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kKeys = 100000 };

// Only the main thread changes the table, so it may read without the lock.
static int table[kKeys];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool stopping;

static int get(int key) { return table[key]; }

static int set(int key) {
  pthread_mutex_lock(&table_lock);
  const int value = ++table[key];
  pthread_mutex_unlock(&table_lock);
  return value;
}

static int serve(const char* cmd, int key) {
  SHMTRACE_SCOPE("kv:request", cmd);
  return strcmp(cmd, "SET") == 0 ? set(key) : get(key);
}

static void write_out(FILE* file, const int* values) {
  rewind(file);
  for (int key = 0; key < kKeys; ++key) fprintf(file, "%d %d\n", key, values[key]);
}

static void save(FILE* file) {
  pthread_mutex_lock(&table_lock);
#ifdef FIXED
  static int copy[kKeys];
  memcpy(copy, table, sizeof table);
  pthread_mutex_unlock(&table_lock);
  write_out(file, copy);
#else
  write_out(file, table);
  pthread_mutex_unlock(&table_lock);
#endif
}

static void* keep_saving(void* file) {
  pthread_setname_np(pthread_self(), "saver");
  while (!stopping) {
    usleep(20000);
    save(file);
  }
  return NULL;
}

int main(int argc, char** argv) {
  const long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 10000;
  if (requests <= 0) {
    fprintf(stderr, "usage: server [REQUESTS]\n");
    return 2;
  }
  FILE* file = tmpfile();
  pthread_t saver;
  if (file == NULL || pthread_create(&saver, NULL, keep_saving, file) != 0) {
    fprintf(stderr, "server: cannot make the saver's file or thread\n");
    return 1;
  }
  for (long i = 0; i < requests; ++i) {
    usleep(100);
    serve(i % 5 == 0 ? "SET" : "GET", (int)(i * 7919 % kKeys));
  }
  stopping = 1;
  pthread_join(saver, NULL);
  fclose(file);
  return 0;
}
