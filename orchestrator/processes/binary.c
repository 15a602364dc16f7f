#include "orchestrator/processes/binary.h"

#include <elf.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "native/base/cleanup.h"
#include "native/base/clock.h"
#include "native/module.h"
#include "orchestrator/processes/closing.h"

/* Long enough that a program which is run again and again keeps its unwind rules. */
#define KEPT_UNUSED (10 * SECOND)
#define BINARIES_MAX 16384
#define ZFS_SUPER_MAGIC 0x2fc12fc1

static struct binary *by_identity;
static struct binary *by_id;
static struct binary *by_inode; /* only the newest version of each */
static u32 last_id;

int file_identify(int fd, struct file_identity *ret)
{
    struct stat status;
    struct statfs file_system;
    if (fstat(fd, &status) < 0 || fstatfs(fd, &file_system) < 0)
        return or_errno(-1);
    *ret = (struct file_identity){
        /* Each container that shares an image sees the same file on a device of its own. */
        .device = file_system.f_type == OVERLAYFS_SUPER_MAGIC ? 0 : status.st_dev,
        .inode = status.st_ino,
        .changed = clock_time_of(status.st_ctim),
        .file_system = (u64)file_system.f_type,
        .version = {.size = status.st_size, .modified = (s64)clock_time_of(status.st_mtim)},
    };
    return 0;
}

bool file_has_server(const struct file_identity *identity)
{
    static const u64 local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,      BTRFS_SUPER_MAGIC,
                                ZFS_SUPER_MAGIC,  TMPFS_MAGIC,          RAMFS_MAGIC,
                                SQUASHFS_MAGIC,   EROFS_SUPER_MAGIC_V1, OVERLAYFS_SUPER_MAGIC};
    for (size_t i = 0; i < LENGTH(local); i++)
        if (identity->file_system == local[i])
            return false;
    return true;
}

void file_close(int *fd, const struct file_identity *identity)
{
    /* An overlay does not say what is under it. */
    if (file_has_server(identity) || identity->file_system == OVERLAYFS_SUPER_MAGIC)
        close_on_worker(fd);
    else
        close_fd(fd);
}

struct root *root_new(int fd)
{
    return duplicate(&(struct root){.references = 1, .fd = fd}, sizeof(struct root));
}

void root_release(struct root *root)
{
    if (--root->references > 0)
        return;
    close_fd(&root->fd);
    free(root);
}

/* Leaves descriptors for targets' memory, and for our own needs. */
static size_t budget(void)
{
    return LESSER((size_t)getdtablesize() / 2, BINARIES_MAX);
}

struct binary *binary_adopt(int fd, const struct file_identity *identity, u64 mapped_device,
                            const char *path, struct root *root)
{
    struct binary *binary;
    HASH_FIND(by_identity, by_identity, identity, sizeof(*identity), binary);
    if (binary || HASH_CNT(by_id, by_id) >= budget()) {
        file_close(&fd, identity);
        return binary ? binary_hold(binary) : nullptr;
    }

    root->references++;
    binary = NEW(struct binary);
    *binary = (struct binary){
        .id = ++last_id,
        .fd = fd,
        .runtime = RUNTIME_NOT_INSPECTED,
        .path = duplicate_text(path),
        .root = root,
        .identity = *identity,
        .mapped_as = {mapped_device, identity->inode},
    };
    struct binary *older;
    HASH_REPLACE(by_inode, by_inode, mapped_as, sizeof(binary->mapped_as), binary, older);
    (void)older;
    HASH_ADD(by_identity, by_identity, identity, sizeof(*identity), binary);
    HASH_ADD(by_id, by_id, id, sizeof(binary->id), binary);
    return binary_hold(binary);
}

/* While we hold a file open, no other can get its inode. */
static struct binary *find_by_inode(struct inode_number mapped_as)
{
    struct binary *found;
    HASH_FIND(by_inode, by_inode, &mapped_as, sizeof(mapped_as), found);
    return found;
}

struct binary *binary_by_inode(u64 mapped_device, u64 inode)
{
    struct binary *found = find_by_inode((struct inode_number){mapped_device, inode});
    return found ? binary_hold(found) : nullptr;
}

struct binary *binary_if_unchanged(u64 mapped_device, u64 inode)
{
    /* Elsewhere two files may have one number, or asking may block. */
    struct binary *found = find_by_inode((struct inode_number){mapped_device, inode});
    u64 file_system = found ? found->identity.file_system : 0;
    struct stat now;
    if ((file_system != EXT4_SUPER_MAGIC && file_system != XFS_SUPER_MAGIC) ||
        fstat(found->fd, &now) < 0 || clock_time_of(now.st_ctim) != found->identity.changed ||
        now.st_size != found->identity.version.size)
        return nullptr;
    return binary_hold(found);
}

/* The kernel gives every 64-bit process the same vDSO, so a copy of ours serves for all. */
static struct binary *copy_vdso(void)
{
    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    AUTO_FD int fd = memfd_create("vdso", MFD_CLOEXEC);
    struct file_identity identity;
    if (!image || write(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0 ||
        file_identify(fd, &identity) < 0)
        return nullptr;
    struct root *root = root_new(-1);
    struct binary *binary = binary_adopt(steal_fd(&fd), &identity, 0, MODULE_VDSO, root);
    root_release(root);
    return binary;
}

struct binary *binary_vdso(void)
{
    static struct binary *vdso;
    if (!vdso)
        vdso = copy_vdso();
    return vdso ? binary_hold(vdso) : nullptr;
}

struct binary *binary_by_id(u32 id)
{
    struct binary *binary;
    HASH_FIND(by_id, by_id, &id, sizeof(id), binary);
    return binary;
}

struct binary *binary_hold(struct binary *binary)
{
    binary->references++;
    return binary;
}

void binary_release(struct binary *binary)
{
    if (binary && --binary->references == 0)
        binary->unused_since = clock_now();
}

struct binary *binaries_first(void)
{
    return by_id;
}

bool binary_is_spare(const struct binary *binary, u64 now)
{
    return binary->references == 0 &&
           (now > binary->unused_since + KEPT_UNUSED || HASH_CNT(by_id, by_id) > budget() / 2);
}

void binary_close(struct binary *binary)
{
    HASH_DELETE(by_identity, by_identity, binary);
    HASH_DELETE(by_id, by_id, binary);
    if (find_by_inode(binary->mapped_as) == binary)
        HASH_DELETE(by_inode, by_inode, binary);
    file_close(&binary->fd, &binary->identity);
    root_release(binary->root);
    ARRAY_FREE(binary->unnamed);
    ARRAY_FREE(binary->rough);
    ARRAY_FREE(binary->reaches);
    free(binary->path);
    free(binary);
}
