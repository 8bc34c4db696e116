// A preload that holds a tool up as it opens an ELF file, as huge debug information would. The tool says
// "loading" on standard error, and waits for as long as the file that $GATE names exists.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
Elf* elf_begin(int fd, Elf_Cmd command, Elf* archive) {
  const char* gate = getenv("GATE");
  if (gate != NULL) {
    fputs("loading\n", stderr);
    while (access(gate, F_OK) == 0) usleep(1000);
  }
  Elf* (*next)(int, Elf_Cmd, Elf*) = (Elf * (*)(int, Elf_Cmd, Elf*)) dlsym(RTLD_NEXT, "elf_begin");
  return next(fd, command, archive);
}
