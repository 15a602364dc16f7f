/* The supervisor's one event loop. */
#pragma once

#include "native/base/types.h"

/* Embed one, and find its owner with CONTAINER_OF. */
struct watch {
    int fd;
    void (*ready)(struct watch *watch);
};

enum watch_mode {
    WATCH_READABLE,
    WATCH_WAKE_UPS, /* only when the descriptor signals anew, whatever it holds */
};

/* Closing the descriptor ends the watch. */
int loop_watch(struct watch *watch, enum watch_mode mode);

/* Opens `watch->fd` as a timer that first fires after `interval`. Its handler must acknowledge. */
int loop_watch_timer(struct watch *watch, u64 interval);
int loop_set_timer(const struct watch *watch, u64 interval);

/* Makes a timer fire just once. In all three, 0 means never. */
int loop_set_alarm(const struct watch *watch, u64 delay);

/* Empties a timer's or an eventfd's counter. */
void loop_acknowledge(const struct watch *watch);

/* Waits for one event and handles it. */
void loop_turn(void);
