/* Stands in for a runtime that looks up the return addresses of its own code, which has no unwind table. */
#include <unistd.h>

void caml_call_gc(void) {}

int call_bare(int (*function)(void));
__asm__(".pushsection .text; call_bare: push %rbx; call *%rdi; pop %rbx; ret; .popsection");

int main(void) { return call_bare(getppid) != getppid(); }
