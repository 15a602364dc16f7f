/*
 * Names generated code from the JIT's own file. A JIT reuses addresses, so time is cut into
 * epochs, and an address is a new location in each. Epochs lengthen as a window goes on, which
 * keeps the number of locations down.
 */
#include "native/jit_map.h"
#include "orchestrator/processes/closing.h"
#include "orchestrator/processes/jit_file.h"
#include "orchestrator/profile/gaps.h"
#include "orchestrator/supervision/state.h"
#include "orchestrator/supervision/worker.h"

#define LOOK_AGAIN_AFTER (2 * SECOND)
#define EPOCHS_PER_AGE 64
#define QUESTIONS_MAX 65536

struct open_question {
    struct jit_question question;
    u32 location;
    u32 generation; /* of its catalog */
};

struct jit {
    struct supervisor *supervisor;
    struct process *process;
    u32 scope;
    int fd;
    u64 look_again_at;
    u32 epoch;
    u64 epoch_start;
    ARRAY(struct open_question) questions;
    size_t asked; /* how many of them the helper has */
    bool busy;    /* with the job or the request */
    bool is_final;
    struct job job;
    int found;
    struct request request;
    u32 window;
    struct jit *prev, *next;
};

static void look(struct job *job)
{
    struct jit *jit = CONTAINER_OF(job, struct jit, job);
    jit->found = jit_file_open_perf_map(&jit->process->identity);
}

static void on_looked(struct job *job)
{
    struct jit *jit = CONTAINER_OF(job, struct jit, job);
    jit->busy = false;
    jit->fd = jit->found;
    if (jit->fd < 0)
        ARRAY_FREE(jit->questions);
    supervisor_set_pace(jit->supervisor);
}

static struct jit *jit_of(struct supervisor *supervisor, struct process *process, u64 time)
{
    struct jit *jit = process->jit;
    if (!jit) {
        jit = process->jit = NEW(struct jit);
        *jit = (struct jit){
            .supervisor = supervisor,
            .process = process_hold(process),
            .scope = ++supervisor->last_scope,
            .fd = -1,
            .job = {.run = look, .done = on_looked},
        };
        DL_APPEND(supervisor->jits, jit);
    }
    if (jit->fd < 0 && !jit->busy && time >= jit->look_again_at) {
        jit->look_again_at = time + LOOK_AGAIN_AFTER;
        jit->fd = jit_file_open_dump(process);
        jit->busy = jit->fd < 0 && !process->retired;
        if (jit->busy)
            workers_submit(&jit->job);
    }
    return jit;
}

u32 generated_locate(struct supervisor *supervisor, struct process *process, u64 address, u64 time)
{
    struct catalog *catalog = supervisor->catalog;
    struct frame unnamed = gap_anonymous_code();
    struct jit *jit = jit_of(supervisor, process, time);
    if ((jit->fd < 0 && !jit->busy) || jit->questions.count == QUESTIONS_MAX)
        return catalog_fixed(catalog, &unnamed);

    struct location_key key = {
        .kind = LOCATION_GENERATED,
        .scope = jit->scope,
        .key = address,
        .position = jit->epoch,
    };
    u32 number = catalog_locate(catalog, &key);
    if (catalog_location(catalog, number)->frame_count == 0) {
        catalog_name_for_now(catalog, number, &unnamed);
        ARRAY_PUSH(jit->questions,
                   (struct open_question){{address, time, 0}, number, supervisor->generation});
    }
    return number;
}

static void on_answered(struct request *request, struct message *reply)
{
    struct jit *jit = CONTAINER_OF(request, struct jit, request);
    struct frame frame;
    for (size_t index; part_take_frame(reply, &index, &frame) && index < jit->asked;) {
        const struct open_question *open = &jit->questions.items[index];
        struct catalog *catalog = windows_catalog(jit->supervisor, open->generation);
        if (catalog)
            catalog_name(catalog, open->location, &frame);
    }

    size_t kept = 0;
    for (size_t i = jit->is_final ? jit->asked : 0; i < jit->questions.count; i++) {
        const struct open_question *open = &jit->questions.items[i];
        const struct catalog *catalog = windows_catalog(jit->supervisor, open->generation);
        if (catalog && catalog_location(catalog, open->location)->stand_in)
            jit->questions.items[kept++] = *open;
    }
    jit->questions.count = kept;
    jit->busy = false;
    windows_got_names(jit->supervisor, jit->window);
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct open_question *)a)->question.address,
                   ((const struct open_question *)b)->question.address);
}

static void end_epoch(struct jit *jit, u64 now)
{
    jit->epoch++;
    jit->epoch_start = now;
    jit->asked = jit->questions.count;
    jit->window = windows_await_names(jit->supervisor);
    jit->busy = true;
    qsort(jit->questions.items, jit->asked, sizeof(struct open_question), compare_addresses);
    AUTO_FREE struct jit_question *questions = allocate(jit->asked * sizeof(*questions));
    for (size_t i = 0; i < jit->asked; i++) {
        struct jit_question *question = &jit->questions.items[i].question;
        question->to = question->to ? question->to : now;
        questions[i] = *question;
    }
    struct request *request = &jit->request;
    *request = (struct request){.type = REQUEST_NAME_GENERATED, .fd = jit->fd, .done = on_answered};
    request->crashes = &jit->process->helper_crashes;
    struct generated_naming naming = {.now = now, .scope = jit->scope, .is_final = jit->is_final};
    PART_PUT(&request->body, naming);
    PART_PUT_ARRAY(&request->body, questions, jit->asked);
    helpers_submit(RUNTIME_native, request);
}

static void forget(struct jit *jit)
{
    DL_DELETE(jit->supervisor->jits, jit);
    jit->process->jit = nullptr;
    process_release(jit->process);
    close_on_worker(&jit->fd);
    ARRAY_FREE(jit->questions);
    free(jit);
}

void generated_ask(struct supervisor *supervisor, u64 now, enum generated_urgency urgency)
{
    u64 age = now - LESSER(supervisor->open.opened_at, now);
    u64 epoch_length = urgency == GENERATED_WHEN_DUE ? age / EPOCHS_PER_AGE : 0;
    struct jit *jit, *next;
    DL_FOREACH_SAFE(supervisor->jits, jit, next) {
        if (jit->busy)
            continue;
        jit->is_final = urgency == GENERATED_FINALLY || jit->process->retired;
        if (jit->questions.count > 0 && (jit->is_final || now - jit->epoch_start >= epoch_length))
            end_epoch(jit, now);
        else if (jit->process->retired)
            forget(jit);
    }
}

bool generated_is_followed(const struct supervisor *supervisor)
{
    const struct jit *jit;
    DL_FOREACH(supervisor->jits, jit)
        if (jit->fd >= 0)
            return true;
    return false;
}
