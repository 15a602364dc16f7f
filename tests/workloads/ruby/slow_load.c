/*
 * `slow_load LIBRUBY` lingers where a dynamic linker has mapped a library's code but not yet its
 * variables. Then it loads the library properly, and runs Ruby.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "../native/burn.h"

#define PAGE 4096UL

static void linger_half_loaded(const char *path)
{
    int file = open(path, O_RDONLY);
    const Elf64_Ehdr *header = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
    const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
    const Elf64_Phdr *code = segments;
    size_t size = 0;
    for (const Elf64_Phdr *each = segments; each < segments + header->e_phnum; each++) {
        size = each->p_type == PT_LOAD ? each->p_vaddr + each->p_memsz : size;
        code = each->p_flags & PF_X ? each : code;
    }
    char *whole = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (mprotect(whole + code->p_vaddr, code->p_memsz, PROT_READ | PROT_EXEC) < 0)
        abort();
    /* It is sampled, and then preempted. */
    for (double end = cpu_seconds() + 0.002; cpu_seconds() < end;)
        spin(1000);
    nanosleep(&(struct timespec){.tv_nsec = 300'000'000}, NULL);
    munmap(whole, size);
}

int main(int, char **argv)
{
    linger_half_loaded(argv[1]);
    void *ruby = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    void (*start)(void) = dlsym(ruby, "ruby_init");
    void (*run)(const char *) = dlsym(ruby, "rb_eval_string");
    start();
    run("def work; i = 0; i += 1 while i < 50_000_000; end; work");
}
