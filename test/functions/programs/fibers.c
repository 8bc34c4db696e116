/* fibers heap|array [thread]: two fibers take turns, on stacks from malloc or inside their scheduler's frame.
 */
#include <pthread.h>
#include <string.h>
#include <ucontext.h>

#include "traced.h"

enum { kStackSize = 64 * 1024 };
static ucontext_t scheduler;
static ucontext_t fibers[2];

TRACED void yield(int which) { swapcontext(&fibers[which], &scheduler); }
TRACED void resume(int which) { swapcontext(&scheduler, &fibers[which]); }

TRACED void fiber_main(int which) {
  for (;;) yield(which);
}

TRACED void* schedule(void* where) {
  char array[2][kStackSize];
  for (volatile int i = 0; i < 2; ++i) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack.ss_sp = strcmp(where, "heap") == 0 ? malloc(kStackSize) : array[i];
    fibers[i].uc_stack.ss_size = kStackSize;
    makecontext(&fibers[i], (void (*)(void))fiber_main, 1, i);
  }
  for (int turn = 0; turn < 6; ++turn) resume(turn % 2);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc == 2) return schedule(argv[1]) != NULL;
  pthread_t thread;
  pthread_create(&thread, NULL, schedule, argv[1]);
  return pthread_join(thread, NULL);
}
