#include "orchestrator/supervision/loop.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"

static int epoll = -1;

int loop_watch(struct watch *watch, enum watch_mode mode)
{
    if (epoll < 0)
        epoll = or_errno(epoll_create1(EPOLL_CLOEXEC));
    if (epoll < 0)
        return epoll;
    struct epoll_event event = {
        .events = EPOLLIN | (mode == WATCH_WAKE_UPS ? EPOLLET : 0),
        .data.ptr = watch,
    };
    return or_errno(epoll_ctl(epoll, EPOLL_CTL_ADD, watch->fd, &event));
}

int loop_watch_timer(struct watch *watch, u64 interval)
{
    struct timespec time = {.tv_sec = (time_t)(interval / SECOND),
                            .tv_nsec = (long)(interval % SECOND)};
    struct itimerspec timer = {.it_value = time, .it_interval = time};
    if (watch->fd >= 0)
        return or_errno(timerfd_settime(watch->fd, 0, &timer, NULL));
    watch->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (watch->fd < 0 || timerfd_settime(watch->fd, 0, &timer, NULL) < 0)
        return or_errno(-1);
    return loop_watch(watch, WATCH_READABLE);
}

void loop_acknowledge(const struct watch *watch)
{
    u64 count;
    UNUSED ssize_t size = read(watch->fd, &count, sizeof(count));
}

void loop_turn(void)
{
    /* One at a time, so that a handler may free any other watch. */
    struct epoll_event event;
    if (epoll_wait(epoll, &event, 1, -1) == 1) {
        struct watch *watch = event.data.ptr;
        watch->ready(watch);
    }
}
