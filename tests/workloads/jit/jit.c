/*
 * A JIT that no helper knows: `jit map|dump SECONDS` runs `first` for half that CPU time, then
 * puts `second` at the same address. Both call burn(); main calls them through call_NAME().
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef void generated(void (*callee)(void));

/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
static const unsigned char body[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static volatile unsigned long sink;
static double until;

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec time;
    (void)clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

__attribute__((noinline)) static void burn(void)
{
    while ((double)nanoseconds(CLOCK_PROCESS_CPUTIME_ID) < until * 1e9)
        for (int i = 0; i < 1000000; i++)
            sink++;
}

__attribute__((noinline)) static void call_first(generated *code)
{
    code(burn);
    sink += 1;
}

__attribute__((noinline)) static void call_second(generated *code)
{
    code(burn);
    sink += 2;
}

static FILE *open_dump(void)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    FILE *file = fopen(path, "w+e");
    uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62};
    if (!file || fwrite(header, sizeof(header), 1, file) != 1 ||
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
        abort();
    return file;
}

/* Left in the buffer until the exit, as V8 leaves it. */
static void announce_in_dump(FILE *file, const void *code, const char *name)
{
    uint64_t size = 56 + strlen(name) + 1 + sizeof(body);
    uint64_t record[] = {
        size << 32, nanoseconds(CLOCK_MONOTONIC), 0, (uintptr_t)code, (uintptr_t)code, sizeof(body),
        0};
    (void)fwrite(record, sizeof(record), 1, file);
    (void)fwrite(name, strlen(name) + 1, 1, file);
    (void)fwrite(body, sizeof(body), 1, file);
}

static FILE *open_map(void)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    return fopen(path, "we");
}

static void announce_in_map(FILE *file, const void *code, const char *name)
{
    (void)fprintf(file, "%lx %zx %s\n", (unsigned long)code, sizeof(body), name);
    (void)fflush(file);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int is_dump = strcmp(argv[1], "dump") == 0;
    void (*announce)(FILE *, const void *, const char *) =
        is_dump ? announce_in_dump : announce_in_map;
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *file = is_dump ? open_dump() : open_map();
    if (code == MAP_FAILED || !file)
        abort();
    memcpy(code, body, sizeof(body));

    until = strtod(argv[2], NULL) / 2;
    announce(file, code, "first (with spaces)");
    call_first((generated *)code);
    until *= 2;
    announce(file, code, "second");
    call_second((generated *)code);
    return fclose(file);
}
