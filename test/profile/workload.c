/* A program that knows nothing of shmtrace. Its first argument says how it spends its time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/profile/spin.h"

#define OWN_FRAME __attribute__((noinline))

OWN_FRAME void heavy(void) { spin(150); }
OWN_FRAME void light(void) { spin(50); }
OWN_FRAME void in_child(void) { spin(30); }
OWN_FRAME void after_exec(void) { spin(30); }
OWN_FRAME void in_plugin(void) { spin(30); }
OWN_FRAME void in_second_plugin(void) { spin(30); }

OWN_FRAME void both(void) {
  heavy();
  light();
  AFTER_CALL();
}

OWN_FRAME void* in_thread(void* unused) {
  pthread_setname_np(pthread_self(), "helper");
  spin(30);
  return unused;
}

#ifndef NO_PLUGINS
OWN_FRAME void call_plugin(const char* path, const char* name) {
  void* plugin = dlopen(path, RTLD_NOW);
  ((void (*)(void))dlsym(plugin, name))();
  dlclose(plugin);
}

OWN_FRAME void family(char** argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  call_plugin(argv[2], "in_plugin");
  call_plugin(argv[3], "in_second_plugin");
  if (fork() == 0) {
    in_child();
    execl(argv[4], argv[4], "executed", NULL);
  }
  wait(NULL);
}
#endif

OWN_FRAME void on_signal(int number) {
  (void)number;
  spin(50);
}

OWN_FRAME void interrupted(void) {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  AFTER_CALL();
}

OWN_FRAME void read_clocks(void) {
  const long end = read_clock_us(CLOCK_THREAD_CPUTIME_ID) + 100000;
  while (read_clock_us(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int i = 0; i < 10000; ++i) read_clock_us(CLOCK_MONOTONIC_COARSE);
  }
}

/* 100 levels take 25 KiB. */
OWN_FRAME void descend(int levels) {
  char room[240];
  __asm__ volatile("" : : "r"(room) : "memory");
  levels == 0 ? light() : descend(levels - 1);
  AFTER_CALL();
}

OWN_FRAME long long_nap(void) { return nap(150000); }
OWN_FRAME long short_nap(void) { return nap(1000); }

OWN_FRAME void naps(void) {
  long short_us = 0;
  for (int i = 0; i < 200; ++i) short_us += short_nap();
  const long long_us = long_nap();
  light();
  printf("%ld %ld\n", long_us, short_us);
}

OWN_FRAME void* wait_for_ever(void* unused) {
  pause();
  return unused;
}

/* Works once for each line of its input. */
OWN_FRAME void serve(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  for (char line[8]; puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) both();
}

#ifdef __x86_64__
/* Generated code with a frame pointer, which calls its argument. */
OWN_FRAME void run_generated(void) {
  static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ((void (*)(void (*)(void)))memcpy(page, code, sizeof code))(light);
  AFTER_CALL();
}
#endif

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "both") == 0) both();
  if (strcmp(mode, "light") == 0) light();
  if (strcmp(mode, "executed") == 0) after_exec();
  if (strcmp(mode, "signal") == 0) interrupted();
  if (strcmp(mode, "clocks") == 0) read_clocks();
  if (strcmp(mode, "deep") == 0) descend(100);
  if (strcmp(mode, "naps") == 0) naps();
  if (strcmp(mode, "serve") == 0) serve();
#ifndef NO_PLUGINS
  if (strcmp(mode, "family") == 0) family(argv);
#endif
#ifdef __x86_64__
  if (strcmp(mode, "generated") == 0) run_generated();
#endif
  return 0;
}
