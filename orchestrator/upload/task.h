/*
 * How the supervisor and `stackweave-upload` talk. Each user of the network has a channel of its
 * own, served by a thread of its own, so none waits for another. On a channel they take turns: a
 * task, then any number of interim reports, then the final one. The uploader tries a task once, and
 * keeps nothing but connections: queues, retries and logs are the supervisor's.
 */
#pragma once

#include "orchestrator/upload/delivery.h"
#include "runtimes/helper/protocol.h"

#define UPLOADER_PROGRAM "stackweave-upload"
#define UPLOADER_SERVE "serve"
#define REMOTE_CONFIG_BYTES_MAX MIB

enum task_kind {
    TASK_SEND,         /* TASK_SUBJECT is a stored profile */
    TASK_FETCH_CONFIG, /* `detail` is the known ETag; the results are the new one and the text */
    TASK_ASK_CLOUD,    /* `detail` is the cloud; the results are region, type and lifecycle */
    TASK_LISTEN,       /* TASK_SUBJECT is a listening socket; it lasts as long as the channel */
    /* `detail` is a build id. Fills TASK_SUBJECT, if there is one. `refused` is a miss. */
    TASK_FETCH_DEBUG_FILE,
    TASK_CHECK, /* would the server take profiles? */
};

enum task_file {
    TASK_SUBJECT,
    TASK_TOKEN,
    TASK_PASSWORD,
    TASK_CA,
    TASK_CERTIFICATE,
    TASK_KEY,
    TASK_FILE_COUNT,
};

struct task_numbers {
    enum task_kind kind;
    u64 samples_done; /* by earlier tries */
    u64 agent_start;  /* since the Unix epoch */
    u64 bytes_max;    /* of a debug file */
    u32 col_omits;
    bool threads;
    bool pids;
};

struct task {
    struct task_numbers numbers;
    struct destination_settings server;
    const char *detail;
};

/* Descriptors, negative where there is none. */
struct task_files {
    int fds[TASK_FILE_COUNT];
};
#define NO_TASK_FILES ((struct task_files){{[0 ... TASK_FILE_COUNT - 1] = -1}})
void task_files_done(struct task_files *files);
/* What a message calls each. It shows no path, in case a secret was given as one. */
extern const char *const task_file_titles[TASK_FILE_COUNT];
/* Reads from the start. -EFBIG is more than `size_max`. */
int task_file_read(int fd, size_t size_max, struct buffer *ret);

enum report_kind {
    REPORT_FINAL,
    REPORT_PROGRESS, /* one more request of a TASK_SEND is done, or a download goes on */
    REPORT_WANTS_METRICS,
    REPORT_WANTS_SIGN_OF_LIFE,
};

#define REPORT_RESULTS_MAX 3

struct report_numbers {
    u64 retry_after; /* as the server asked, or 0 */
    u64 samples_done;
    bool try_again;
    bool suspect; /* the fault that calls for it may lie in this very profile */
    bool refused; /* some samples were, for good */
    bool damaged; /* the profile cannot be read */
};

struct report {
    enum report_kind kind;
    struct report_numbers numbers;
    const char *problem; /* a sentence for the log, or NULL */
    const char *results[REPORT_RESULTS_MAX];
};

/* A new channel's socket travels over the uploader's first one, and its body over itself. */
int descriptor_send(int socket, int fd);
int descriptor_receive(int socket);

/* What is received points into `storage`. */
int task_send(const struct channel *channel, const struct task *task,
              const struct task_files *files);
int task_receive(const struct channel *channel, struct message *storage, struct task *ret,
                 struct task_files *ret_files);

/* The answer to one that wants something is a final report. */
int report_send(const struct channel *channel, const struct report *report);
int report_receive(const struct channel *channel, struct message *storage, struct report *ret);
