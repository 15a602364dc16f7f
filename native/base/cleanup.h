/* Release at the end of a scope: `AUTO(module) *m = NULL;`, `AUTO_FD int fd = -1;`. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Lets AUTO(name) free a `struct name *` with name_free(), which must accept NULL. */
#define DEFINE_AUTO(name)                                  \
    static inline void name##_cleanup(struct name **thing) \
    {                                                      \
        name##_free(*thing);                               \
    }

#define AUTO(name) __attribute__((cleanup(name##_cleanup))) struct name
#define AUTO_FREE __attribute__((cleanup(free_pointed_to)))
#define AUTO_FD __attribute__((cleanup(close_fd)))
#define AUTO_FILE __attribute__((cleanup(close_file))) FILE
#define CLEANUP(function) __attribute__((cleanup(function)))

/* Hand over ownership: yields the value and empties the variable. */
#define STEAL(pointer)                       \
    ({                                       \
        typeof(pointer) stolen_ = (pointer); \
        (pointer) = nullptr;                 \
        stolen_;                             \
    })

static inline int steal_fd(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

static inline void free_pointed_to(void *variable)
{
    free(*(void **)variable);
}

static inline void close_fd(int *fd)
{
    if (*fd >= 0)
        (void)close(steal_fd(fd));
}

static inline void close_file(FILE **file)
{
    if (*file)
        (void)fclose(*file);
}

/* Turns the -1 of a system call into negative errno. */
static inline int or_errno(long result)
{
    if (result >= 0)
        return (int)result;
    return errno > 0 ? -errno : -EIO;
}
