/*
 * Both formats only grow, and an address that is reused simply comes again. So each entry has a
 * time: its own in a jitdump; in a perf map, somewhere between two readings of the file.
 * Names stay in the file until they are asked for.
 */
#include "native/jit_map.h"

#include <sys/stat.h>

#include "native/base/memory.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_PROCESSOR_CLOCK 1
#define RECORD_LOAD 0
#define RECORD_MOVE 1
#define READ_BYTES (64 * KIB)
/* A file that has more unread than this is taken up at the next call. */
#define UPDATE_BYTES_MAX (1024 * MIB)
#define MOVE_SEARCH_MAX 4096

struct jitdump_header {
    u32 magic, version, size, machine, padding, pid;
    u64 time, flags;
};

struct jitdump_record {
    u32 type, size;
    u64 time;
    u32 pid, tid;
    u64 vma;
    union {
        struct {
            u64 address, size, index;
        } load; /* followed by the name */
        struct {
            u64 old_address, address, size;
        } move;
    };
};

struct entry {
    u64 start;
    u64 size;
    u64 earliest;
    u64 latest;
    u64 name_at; /* in the file */
};

struct jit_map {
    ARRAY(struct entry) entries; /* in the file's order */
    u64 offset;
    u64 read_before_at;
    u64 read_at;
    bool is_jitdump;
    bool has_times;
    bool in_long_line;
};

struct answer {
    const struct entry *entry;
    bool is_ambiguous;
};

struct jit_map *jit_map_new(void)
{
    return NEW(struct jit_map);
}

void jit_map_free(struct jit_map *map)
{
    if (map)
        ARRAY_FREE(map->entries);
    free(map);
}

static void add_entry(struct jit_map *map, u64 start, u64 size, u64 time, u64 name_at)
{
    struct entry entry = {start, size, time, time, name_at};
    /* What the first reading finds counts as old. */
    if (!map->has_times) {
        entry.earliest = map->read_before_at;
        entry.latest = map->read_before_at ? map->read_at : 0;
    }
    if (map->entries.count == JIT_ENTRIES_MAX) {
        map->entries.count /= 2;
        memcpy(map->entries.items, map->entries.items + map->entries.count,
               map->entries.count * sizeof(struct entry));
    }
    ARRAY_PUSH(map->entries, entry);
}

/* Each parser takes the bytes at the map's offset, and returns how far to go on; 0 to wait. */
static u64 parse_line(struct jit_map *map, const char *text, size_t size)
{
    /* START SIZE name, in hex */
    const char *end = memchr(text, '\n', size);
    if (!end && size < READ_BYTES)
        return 0;
    char *size_at, *name;
    char head[64] = "";
    memcpy(head, text, LESSER(end ? (size_t)(end - text) : size, sizeof(head) - 1));
    u64 start = strtoull(head, &size_at, 16);
    u64 length = strtoull(size_at, &name, 16);
    size_t blanks = strspn(name, " \t");
    if (!map->in_long_line && blanks > 0)
        add_entry(map, start, length, 0, map->offset + (u64)(name - head) + blanks);
    map->in_long_line = !end;
    return end ? (u64)(end - text) + 1 : size;
}

static u64 parse_record(struct jit_map *map, const char *bytes, size_t size, u64 file_size)
{
    struct jitdump_record record = {};
    memcpy(&record, bytes, LESSER(size, sizeof(record)));
    if (record.size < offsetof(struct jitdump_record, pid) ||
        size < LESSER(record.size, sizeof(record)) || map->offset + record.size > file_size)
        return 0;
    if (record.size < sizeof(record)) /* its fields would be the next record's bytes */
        return record.size;
    if (record.type == RECORD_LOAD && record.size > sizeof(record))
        add_entry(map, record.load.address, record.load.size, record.time,
                  map->offset + sizeof(record));
    size_t count = map->entries.count;
    for (size_t i = 1; record.type == RECORD_MOVE && i <= LESSER(count, MOVE_SEARCH_MAX); i++)
        if (map->entries.items[count - i].start == record.move.old_address) {
            add_entry(map, record.move.address, record.move.size, record.time,
                      map->entries.items[count - i].name_at);
            break;
        }
    return record.size;
}

static void read_header(struct jit_map *map, int fd)
{
    struct jitdump_header header;
    if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.magic != JITDUMP_MAGIC)
        return;
    map->is_jitdump = true;
    map->offset = GREATER(header.size, sizeof(header));
    map->has_times = !(header.flags & JITDUMP_PROCESSOR_CLOCK);
}

void jit_map_update(struct jit_map *map, int fd, u64 now)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return;
    if ((u64)status.st_size < map->offset) { /* it was started afresh */
        ARRAY_FREE(map->entries);
        *map = (struct jit_map){};
    }
    map->read_before_at = map->read_at;
    map->read_at = now;
    if (map->offset == 0)
        read_header(map, fd);

    AUTO_FREE char *bytes = allocate(READ_BYTES);
    for (u64 first = map->offset, step = 1; step > 0 && map->offset - first < UPDATE_BYTES_MAX;) {
        u64 base = map->offset;
        ssize_t size = pread(fd, bytes, READ_BYTES, (off_t)base);
        do {
            u64 at = map->offset - base;
            if (size <= 0 || at >= (u64)size)
                break;
            step = map->is_jitdump
                       ? parse_record(map, bytes + at, (u64)size - at, (u64)status.st_size)
                       : parse_line(map, bytes + at, (u64)size - at);
            map->offset += step;
        } while (step > 0);
        step = map->offset - base;
    }
}

static bool read_name(const struct jit_map *map, int fd, const struct entry *entry,
                      char name[FRAME_TEXT_MAX])
{
    ssize_t size = pread(fd, name, FRAME_TEXT_MAX - 1, (off_t)entry->name_at);
    name[GREATER(size, 0)] = '\0';
    if (!map->is_jitdump)
        name[strcspn(name, "\r\n")] = '\0';
    return name[0] != '\0';
}

static bool have_same_name(const struct jit_map *map, int fd, const struct entry *a,
                           const struct entry *b)
{
    char first[FRAME_TEXT_MAX], second[FRAME_TEXT_MAX];
    return read_name(map, fd, a, first) && read_name(map, fd, b, second) &&
           strcmp(first, second) == 0;
}

static void consider(const struct jit_map *map, int fd, const struct entry *entry,
                     const struct jit_question *question, struct answer *answer)
{
    if (entry->latest <= question->from)
        *answer = (struct answer){.entry = entry};
    else if (!answer->entry && (entry->earliest < question->to || !map->has_times))
        answer->entry = entry; /* a perf map's line may have been written late */
    else if (entry->earliest < question->to && !answer->is_ambiguous)
        answer->is_ambiguous = !have_same_name(map, fd, answer->entry, entry);
}

static size_t first_from(const struct jit_question *questions, size_t count, u64 address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (questions[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void jit_map_answer(const struct jit_map *map, int fd, const struct jit_question *questions,
                    size_t count, bool is_final, struct frame_sink *sink)
{
    AUTO_FREE struct answer *answers = allocate(count * sizeof(*answers));
    u64 written_until = 0;
    ARRAY_FOREACH(entry, map->entries) {
        written_until = GREATER(written_until, entry->latest);
        for (size_t i = first_from(questions, count, entry->start);
             i < count && questions[i].address - entry->start < entry->size; i++)
            consider(map, fd, entry, &questions[i], &answers[i]);
    }

    for (size_t i = 0; i < count; i++) {
        char name[FRAME_TEXT_MAX];
        if (!answers[i].entry || (map->has_times && !is_final && written_until < questions[i].to))
            continue;
        struct frame frame = {
            .kind = FRAME_NATIVE,
            .name = name,
            .module = map->is_jitdump ? "[jitdump]" : "[perf map]",
        };
        if (answers[i].is_ambiguous || !read_name(map, fd, answers[i].entry, name)) {
            frame.name = JIT_UNKNOWN_NAME;
            frame.note = "the JIT put other code at this address at about the time of the sample";
        }
        sink->add(sink, i, &frame);
    }
}
