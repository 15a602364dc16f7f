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

static int set_timer(const struct watch *watch, u64 delay, u64 interval)
{
    struct itimerspec times = {clock_timespec_of(interval), clock_timespec_of(delay)};
    return or_errno(timerfd_settime(watch->fd, 0, &times, nullptr));
}

int loop_set_timer(const struct watch *watch, u64 interval)
{
    return set_timer(watch, interval, interval);
}

int loop_set_alarm(const struct watch *watch, u64 delay)
{
    return set_timer(watch, delay, 0);
}

int loop_watch_timer(struct watch *watch, u64 interval)
{
    watch->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    int r = watch->fd < 0 ? or_errno(-1) : loop_set_timer(watch, interval);
    return r < 0 ? r : loop_watch(watch, WATCH_READABLE);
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
