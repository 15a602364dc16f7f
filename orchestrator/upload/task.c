#include "orchestrator/upload/task.h"

#include "orchestrator/upload/settings.h"

#define REPORT_WORDS 6

const char *const task_file_titles[TASK_FILE_COUNT] = {
    "the queued window", "the token file",       "the password file",
    "the CA file",       "the certificate file", "the key file",
};

int task_file_read(int fd, size_t size_max, struct buffer *ret)
{
    return lseek(fd, 0, SEEK_SET) < 0 ? or_errno(-1) : buffer_read(ret, fd, size_max);
}

void task_files_done(struct task_files *files)
{
    for (size_t i = 0; i < TASK_FILE_COUNT; i++)
        close_fd(&files->fds[i]);
}

int descriptor_send(int socket, int fd)
{
    return channel_send(&(struct channel){socket, -1}, MESSAGE_RESULT, 0, nullptr, fd);
}

int descriptor_receive(int socket)
{
    CLEANUP(message_done) struct message message = {.fd = -1};
    int r = channel_receive(&(struct channel){socket, -1}, &message);
    return r < 0 ? r : steal_fd(&message.fd);
}

/* A message for each file, numbered by its role, then one for the rest. */
int task_send(const struct channel *channel, const struct task *task,
              const struct task_files *files)
{
    for (int i = 0; i < TASK_FILE_COUNT; i++) {
        int r = files->fds[i] < 0
                    ? 0
                    : channel_send(channel, MESSAGE_RESULT, i, nullptr, files->fds[i]);
        if (r < 0)
            return r;
    }
    CLEANUP(buffer_done) struct buffer body = {};
    PART_PUT(&body, task->numbers);
    for (size_t i = 0; i < DESTINATION_SETTING_COUNT; i++)
        part_put_text(&body, *destination_setting(&task->server, i));
    part_put_text(&body, task->detail);
    return channel_send(channel, MESSAGE_RESULT, TASK_FILE_COUNT, &body, -1);
}

int task_receive(const struct channel *channel, struct message *storage, struct task *ret,
                 struct task_files *ret_files)
{
    for (;;) {
        message_done(storage);
        int r = channel_receive(channel, storage);
        if (r < 0)
            return r;
        if ((u32)storage->result >= TASK_FILE_COUNT)
            break;
        ret_files->fds[storage->result] = steal_fd(&storage->fd);
    }
    PART_TAKE(storage, ret->numbers);
    for (size_t i = 0; i < DESTINATION_SETTING_COUNT; i++)
        *destination_setting(&ret->server, i) = part_take_text(storage);
    ret->detail = part_take_text(storage);
    return storage->malformed ? -EBADMSG : 0;
}

int report_send(const struct channel *channel, const struct report *report)
{
    CLEANUP(buffer_done) struct buffer body = {};
    const struct report_numbers *numbers = &report->numbers;
    /* Progress is not answered, so the next report could overwrite a body. */
    if (report->kind == REPORT_PROGRESS)
        return channel_send(channel, MESSAGE_RESULT,
                            ~(int)(numbers->samples_done << 1 | numbers->refused), nullptr, -1);
    /* As words, since the supervisor must not trust the bytes of a bool. */
    const u64 words[REPORT_WORDS] = {numbers->retry_after, numbers->samples_done,
                                     numbers->try_again,   numbers->suspect,
                                     numbers->refused,     numbers->damaged};
    PART_PUT(&body, words);
    part_put_text(&body, report->problem);
    for (size_t i = 0; i < REPORT_RESULTS_MAX; i++)
        part_put_text(&body, report->results[i]);
    return channel_send(channel, MESSAGE_RESULT, (int)report->kind, &body, -1);
}

int report_receive(const struct channel *channel, struct message *storage, struct report *ret)
{
    int r = channel_receive(channel, storage);
    if (r < 0)
        return r;
    if (storage->result < 0) {
        u32 progress = ~(u32)storage->result;
        *ret = (struct report){.kind = REPORT_PROGRESS,
                               .numbers = {.samples_done = progress >> 1, .refused = progress & 1}};
        return 0;
    }
    *ret = (struct report){.kind = (enum report_kind)storage->result};
    u64 words[REPORT_WORDS];
    PART_TAKE(storage, words);
    ret->numbers = (struct report_numbers){words[0],      words[1],      words[2] != 0,
                                           words[3] != 0, words[4] != 0, words[5] != 0};
    ret->problem = part_take_text(storage);
    for (size_t i = 0; i < REPORT_RESULTS_MAX; i++)
        ret->results[i] = part_take_text(storage);
    return storage->malformed ? -EBADMSG : 0;
}
