#include "policy/vouched.h"

#include <sodium.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/files.h"
#include "host/mount_table.h"
#include "policy/inputs.h"
#include "policy/repository.h"
#include "policy/writers.h"
#include "shared/naming.h"

#define VOUCHED_FILE "vouched"
#define KEY_BYTES ((size_t)crypto_generichash_BYTES_MIN)
// Past this, the oldest quarter goes. One of the older half that is used is written again.
#define MAX_KEYS 131072
// By which a server's clock may be ahead. Kerberos allows as much.
#define SKEW_NS (300 * NS_PER_SECOND)

#define BEFORE_ANY_SANDBOX 1

enum kind {
    KIND_FILE = 'f',
    KIND_PACKAGE = 'p',
};

struct key {
    unsigned char bytes[KEY_BYTES];
};

struct unknown_file {
    const char *path;
    struct key key;
    uint64_t changed_ns;
    bool has_other_names;
};

typedef VECTOR(struct unknown_file) unknown_files;

static struct key make_key(enum kind kind, const char *path, const char *bytes, size_t length)
{
    struct key key;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, KEY_BYTES);
    crypto_generichash_update(&state, &(unsigned char){kind}, 1);
    crypto_generichash_update(&state, (const unsigned char *)path, strlen(path) + 1);
    crypto_generichash_update(&state, (const unsigned char *)bytes, length);
    crypto_generichash_final(&state, key.bytes, KEY_BYTES);
    return key;
}

static struct key package_key(const struct vouched *vouched, const char *path)
{
    return make_key(KIND_PACKAGE, repository_top(vouched->context), path, strlen(path));
}

static bool holds(struct vouched *vouched, struct key key)
{
    uint32_t age;
    if (!intern_find(&vouched->saved, key.bytes, KEY_BYTES, &age))
        return intern_holds(&vouched->added, key.bytes, KEY_BYTES);
    if (age > MAX_KEYS / 2)
        intern_add(&vouched->added, key.bytes, KEY_BYTES);
    return true;
}

static bool load_saved(struct vouched *vouched)
{
    AUTO_PROVENANCE struct provenance provenance = NO_PROVENANCE;
    AUTO_BUFFER struct buffer keys = {0};
    if (provenance_open(vouched->context, vouched->user, &provenance) < 0 ||
        provenance_read(&provenance, VOUCHED_FILE, &keys) < 0)
        return false;
    for (size_t left = keys.length / KEY_BYTES; left--;)
        intern_add(&vouched->saved, keys.bytes + left * KEY_BYTES, KEY_BYTES);
    return true;
}

// These have only the time of the last write, which a sandbox can set. For FUSE, sshfs is such a one.
static bool has_change_times(unsigned long magic)
{
    return magic != MSDOS_SUPER_MAGIC && magic != EXFAT_SUPER_MAGIC && magic != FUSE_SUPER_MAGIC;
}

// No later than the truth, by this host's clock.
static uint64_t change_time(const struct stat *status, unsigned long magic)
{
    uint64_t changed_ns =
        (uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status->st_ctim.tv_nsec;
    if (!has_change_times(magic) || changed_ns <= SKEW_NS || changed_ns > clock_ns(CLOCK_REALTIME) + SKEW_NS)
        return BEFORE_ANY_SANDBOX;
    return pk_is_on_server(magic) ? changed_ns - SKEW_NS : changed_ns;
}

// The time is taken after the content, and of the same inode, so that it covers the content.
static void look_at(struct vouched *vouched, const char *path, size_t most_bytes, unknown_files *unknown)
{
    AUTO_FREE char *outside = path_in_root(vouched->context->root, path);
    inputs_note_change_time(outside);
    AUTO_CLOSE int file = search_open(vouched->context->root, path);
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    struct statfs filesystem;
    if (file < 0 || descriptor_read(file, most_bytes, &content) < 0 || fstat(file, &status) < 0 ||
        fstatfs(file, &filesystem) < 0)
        return;
    struct key key = make_key(KIND_FILE, path, content.bytes, content.length);
    unsigned long magic = (unsigned long)filesystem.f_type;
    uint64_t changed_ns = change_time(&status, magic);
    vouched->doubts_times |= !has_change_times(magic) || pk_is_on_server(magic);
    if (!holds(vouched, key))
        vector_push(unknown, {path, key, changed_ns, status.st_nlink != 1});
}

// After the files were read, so that any sandbox that has written one is on record.
static bool judge(struct vouched *vouched, const unknown_files *unknown)
{
    AUTO_PROVENANCE struct provenance provenance = NO_PROVENANCE;
    AUTO_WRITERS struct writers writers = {0};
    AUTO_MOUNT_TABLE mount_table seen = {0}, own = {0};
    if (mount_table_read_at_root(vouched->context->root, &seen) < 0 ||
        mount_table_read_at_root(NULL, &own) < 0 ||
        provenance_open(vouched->context, vouched->user, &provenance) < 0 ||
        writers_load(&provenance, vouched->user.writes, &writers) < 0)
        return false;
    vector_each(file, unknown) {
        uint64_t until_ns = writers_until(&writers, file->has_other_names ? NULL : file->path);
        AUTO_STRINGS strings aliases = {0};
        mount_table_find_aliases(&seen, file->path, &own, &aliases);
        vector_each(alias, &aliases)
            until_ns = MAX(until_ns, writers_until(&writers, *alias));
        if (file->changed_ns > until_ns)
            intern_add(&vouched->added, file->key.bytes, KEY_BYTES);
    }
    return true;
}

void vouched_load(struct vouched *vouched, const strings *files, size_t most_bytes)
{
    if (!load_saved(vouched))
        return;
    AUTO_VECTOR unknown_files unknown = {0};
    vector_each(path, files)
        look_at(vouched, *path, most_bytes, &unknown);
    vouched->is_kept = !unknown.count || judge(vouched, &unknown);
}

bool vouched_has_file(struct vouched *vouched, const char *file, const struct buffer *content)
{
    return holds(vouched, make_key(KIND_FILE, file, content->bytes, content->length));
}

bool vouched_has_package(struct vouched *vouched, const char *path)
{
    return holds(vouched, package_key(vouched, path));
}

void vouched_add_package(struct vouched *vouched, const char *path)
{
    struct key key = package_key(vouched, path);
    if (!holds(vouched, key))
        intern_add(&vouched->added, key.bytes, KEY_BYTES);
}

static void save_added(const struct vouched *vouched)
{
    AUTO_PROVENANCE struct provenance provenance = NO_PROVENANCE;
    AUTO_BUFFER struct buffer keys = {0};
    for (uint32_t number = 0; number < intern_count(&vouched->added); number++)
        buffer_add(&keys, intern_get(&vouched->added, number, NULL), KEY_BYTES);
    if (provenance_open(vouched->context, vouched->user, &provenance) < 0)
        return;
    long long size = provenance_append(&provenance, VOUCHED_FILE, &keys);
    size_t kept = KEY_BYTES * (MAX_KEYS - MAX_KEYS / 4);
    AUTO_BUFFER struct buffer all = {0};
    if (size > (long long)(KEY_BYTES * MAX_KEYS) && provenance_read(&provenance, VOUCHED_FILE, &all) == 0 &&
        all.length > kept)
        provenance_replace(&provenance, VOUCHED_FILE, all.bytes + all.length - kept, kept);
}

void vouched_save(const struct vouched *vouched, bool has_refused)
{
    if (vouched->user.writes && intern_count(&vouched->added))
        save_added(vouched);
    const char *home = vouched->context->home;
    if (!home)
        return;
    // Other repositories add to the file all the time, which takes nothing from this one. Its loss would.
    AUTO_FREE char *directory = path_join(home, PROVENANCE_IN_HOME);
    AUTO_FREE char *file = path_join(directory, VOUCHED_FILE);
    inputs_note_writable(file);
    inputs_note_writable(directory);
    if (!vouched->is_kept)
        inputs_note_writable(home);
    if (has_refused)
        inputs_note_change_time(file);
}

void vouched_free(struct vouched *vouched)
{
    intern_free(&vouched->saved);
    intern_free(&vouched->added);
}
