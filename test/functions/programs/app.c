// With lexer.c and the library of sums.c, a program for filters to pick from. It runs each argument that is a
// path as a plugin. It pauses before its work if given "before", and in the midst if given "amid".
#include <dlfcn.h>
#include <string.h>

#include "traced.h"

void lex(void);
void peek(void);
void sum(void (*callback)(void));

TRACED void parse(int pauses) {
  lex();
  if (pauses) pause_at("amid");
  lex();
}
TRACED void step(void) { peek(); }
TRACED void compute(void) { sum(step); }
TRACED void load(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == NULL) exit(1);
  ((void (*)(void (*)(void)))dlsym(plugin, "enter"))(step);
  printf("%p\n", dlsym(plugin, "enter"));
  dlclose(plugin);
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "before") == 0) pause_at("before");
  parse(argc > 1 && strcmp(argv[1], "amid") == 0);
  compute();
  for (int i = 1; i < argc; ++i) {
    if (argv[i][0] == '/') load(argv[i]);
  }
  puts("done");
}
