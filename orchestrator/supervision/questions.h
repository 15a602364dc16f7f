/* Gives a helper the files that it asks for: binaries that we hold, and their debug files. */
#pragma once

#include "runtimes/helper/protocol.h"

struct question;

/* If the answer has to wait for a worker, `*pending` is set until it has been sent. */
int question_answer(const struct channel *channel, struct message *message,
                    struct question **pending);

/* For when the helper has gone. */
void question_abandon(struct question **pending);
