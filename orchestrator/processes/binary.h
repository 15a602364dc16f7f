/*
 * The files that sampled processes run. Each is held open, so that it keeps its names when it is
 * deleted or replaced, and is shared by all processes that map it.
 */
#pragma once

#include "native/base/hash.h"
#include "native/code_range.h"
#include "runtimes/helper/protocol.h"

#define RUNTIME_NOT_INSPECTED (-1)
#define RUNTIME_NOT_ELF (-2)

struct file_identity {
    u64 device;
    u64 inode;
    u64 changed;
    u64 file_system; /* its magic number */
    struct file_version version;
};

/* A process's root folder, in which its binaries' debug files are looked for. */
struct root {
    u32 references;
    int fd;
};

/* File offsets that have the name of this location. */
struct reach {
    u64 start, end;
    u32 location;
};

struct inode_number {
    u64 device, inode;
};

struct binary {
    u32 id; /* the `module` of code ranges */
    u32 references;
    int fd;
    s32 runtime; /* enum runtime_id, or one of the above */
    char *path;
    struct root *root;
    struct file_identity identity;
    struct inode_number mapped_as; /* as mappings report it, which stat() may not */
    u64 unused_since;
    ARRAY(u32) unnamed; /* locations in it that have yet to be named */
    ARRAY(u32) rough;   /* those that were named without its DWARF, or before its debug file came */
    ARRAY(struct reach) reaches;
    u64 dwarf_again_at; /* 0 until it is known to have DWARF */
    u32 helper_crashes;
    u32 failed_inspections;
    /* Tickets for a debug file that the naming under way, and the last one, lacked; or 0. */
    u64 wanted_download, download;
    UT_hash_handle by_identity, by_id, by_inode;
};

/* May block. */
int file_identify(int fd, struct file_identity *ret);
/* Whether it is on FUSE or the network, for all that we know. */
bool file_has_server(const struct file_identity *identity);
/* Does not block. */
void file_close(int *fd, const struct file_identity *identity);

/* Takes `fd`, which may be negative. */
struct root *root_new(int fd);
void root_release(struct root *root);

/* These return a new reference, or NULL. */
struct binary *binary_adopt(int fd, const struct file_identity *identity, u64 mapped_device,
                            const char *path, struct root *root);
struct binary *binary_by_inode(u64 mapped_device, u64 inode);
/* The same, but only if that is sure to be the file, so that it need not be opened. */
struct binary *binary_if_unchanged(u64 mapped_device, u64 inode);
struct binary *binary_vdso(void);

struct binary *binary_by_id(u32 id);
struct binary *binary_hold(struct binary *binary);
void binary_release(struct binary *binary);

struct binary *binaries_first(void);
static inline struct binary *binaries_next(const struct binary *binary)
{
    return binary->by_id.next;
}

/* Whether nothing has used it for a while, or descriptors are running short. */
bool binary_is_spare(const struct binary *binary, u64 now);
void binary_close(struct binary *binary);
