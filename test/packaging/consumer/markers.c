#include <shmtrace/shmtrace.h>

int main(int argc, char** argv) {
  SHMTRACE_EVENT("consumer:ran", argc, SHMTRACE_FIELD(program, argv[0]));
  return 0;
}
