// A running sandbox has a file of its own, with its cgroup and then its places. At its end, those are
// appended to one file as "TIME PLACE". Each entry ends in a NUL. What is damaged stands for every path.
#include "policy/writers.h"

#include <ctype.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/search.h"

#define RUNNING_PREFIX "running-"
#define ENDED_FILE "ended"
#define MAX_ENDED_BYTES (256 << 10)
#define COMPACTED_BYTES (MAX_ENDED_BYTES / 2)
#define SEPARATOR "//"
#define EVERYWHERE "/" SEPARATOR
#define NO_CGROUP "-"
// So that a start costs the same however many sandboxes are running.
#define CHECKS_PER_START 4
// On the directory, it says that a sandbox has run without a record. Setting it takes no space.
#define UNRECORDED S_ISVTX
#define TICK_POLL_US 500
#define MAX_TICK_POLLS 40

#define each_entry(entry, buffer)                                                                            \
    for (const char *(entry) = (buffer)->bytes; (entry) && (entry) < (buffer)->bytes + (buffer)->length;     \
         (entry) += strlen(entry) + 1)

char *writers_place(const char *literal, const char *wildcards)
{
    return format_string("%s" SEPARATOR "%s", literal, wildcards);
}

static bool is_place(const char *text)
{
    return *text == '/' && strstr(text + 1, SEPARATOR);
}

char *writers_literal(const char *place)
{
    return must(strndup(place, (size_t)(strstr(place + 1, SEPARATOR) - place)));
}

const char *writers_wildcards(const char *place)
{
    return strstr(place + 1, SEPARATOR) + strlen(SEPARATOR);
}

static void note(struct writers *writers, const char *place, uint64_t until_ns)
{
    uint64_t *known = intern_item(&writers->places, &writers->until_ns, place, strlen(place) + 1);
    *known = MAX(*known, until_ns);
}

static void note_record(struct writers *writers, const struct buffer *record, uint64_t until_ns)
{
    if (!record->length || !*record->bytes || record->bytes[record->length - 1])
        note(writers, EVERYWHERE, until_ns);
    each_entry(entry, record) if (entry != record->bytes)
        note(writers, is_place(entry) ? entry : EVERYWHERE, until_ns);
}

static void format_ended(const struct writers *writers, struct buffer *text)
{
    for (uint32_t number = 0; number < writers->until_ns.count; number++) {
        size_t length;
        const char *place = intern_get(&writers->places, number, &length);
        buffer_add_number(text, writers->until_ns.items[number]);
        buffer_add_byte(text, ' ');
        buffer_add(text, place, length);
    }
}

// Returns 1 if it is damaged.
static int load_ended(const struct provenance *provenance, struct writers *writers)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(provenance_read(provenance, ENDED_FILE, &text));
    bool is_damaged = text.length && text.bytes[text.length - 1];
    each_entry(entry, &text)
    {
        char *rest;
        uint64_t until_ns = strtoull(entry, &rest, 10);
        if (isdigit((unsigned char)*entry) && *rest == ' ' && is_place(rest + 1))
            note(writers, rest + 1, until_ns);
        else
            is_damaged = true;
    }
    if (is_damaged)
        note(writers, EVERYWHERE, clock_ns(CLOCK_REALTIME));
    return is_damaged;
}

static int compare_times(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one, second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

// Each place of the older half gives way to the directory above it, which errs on the closed side.
static void widen_oldest(struct writers *writers)
{
    size_t count = writers->until_ns.count;
    AUTO_FREE uint64_t *times = allocate(count * sizeof *times);
    for (size_t index = 0; index < count; index++)
        times[index] = writers->until_ns.items[index];
    qsort(times, count, sizeof *times, compare_times);
    struct writers wider = {0};
    for (uint32_t number = 0; number < count; number++) {
        const char *place = intern_get(&writers->places, number, NULL);
        uint64_t until_ns = writers->until_ns.items[number];
        AUTO_FREE char *literal = writers_literal(place), *parent = path_parent(literal);
        AUTO_FREE char *above = writers_place(parent, "");
        note(&wider, until_ns <= times[count / 2] ? above : place, until_ns);
    }
    writers_free(writers);
    *writers = wider;
}

// Leaves one entry for each place.
static void compact(const struct provenance *provenance)
{
    AUTO_WRITERS struct writers writers = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (load_ended(provenance, &writers) < 0)
        return;
    for (format_ended(&writers, &text); text.length > COMPACTED_BYTES; format_ended(&writers, &text)) {
        widen_oldest(&writers);
        buffer_truncate(&text, 0);
    }
    provenance_replace(provenance, ENDED_FILE, text.bytes, text.length);
}

static bool enter_end(const struct provenance *provenance, const struct buffer *record, uint64_t ended_ns)
{
    AUTO_WRITERS struct writers ended = {0};
    AUTO_BUFFER struct buffer text = {0};
    note_record(&ended, record, ended_ns);
    format_ended(&ended, &text);
    long long size = provenance_append(provenance, ENDED_FILE, &text);
    if (size > MAX_ENDED_BYTES)
        compact(provenance);
    return size >= 0;
}

static bool is_running(const struct provenance *provenance, const char *name, const struct buffer *record)
{
    const char *cgroup = buffer_text(record);
    if (*cgroup == '/' && (access(cgroup, F_OK) == 0 || errno != ENOENT))
        return true;
    AUTO_CLOSE int file = openat(provenance->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return flock(file, LOCK_SH | LOCK_NB) < 0;
}

// Nobody saw when one that is gone ended, so that is now.
static int load_record(const struct provenance *provenance, const char *name, bool tidies,
                       struct writers *writers)
{
    AUTO_BUFFER struct buffer record = {0};
    TRY(provenance_read(provenance, name, &record));
    uint64_t until_ns =
        is_running(provenance, name, &record) ? WRITERS_STILL_RUNNING : clock_ns(CLOCK_REALTIME);
    note_record(writers, &record, until_ns);
    if (tidies && until_ns != WRITERS_STILL_RUNNING && enter_end(provenance, &record, until_ns))
        unlinkat(provenance->directory, name, 0);
    return 0;
}

static int load_unrecorded(const struct provenance *provenance, bool tidies, struct writers *writers)
{
    struct stat status;
    if (fstat(provenance->directory, &status) < 0)
        return -errno;
    if (!(status.st_mode & UNRECORDED))
        return 0;
    uint64_t now = clock_ns(CLOCK_REALTIME);
    note(writers, EVERYWHERE, now);
    if (tidies && enter_end(provenance, &(struct buffer){0}, now))
        fchmod(provenance->directory, S_IRWXU);
    return 0;
}

// At most so many, from a random one on.
static int load_running(const struct provenance *provenance, bool tidies, size_t most,
                        struct writers *writers)
{
    TRY(load_unrecorded(provenance, tidies, writers));
    AUTO_STRINGS strings names = {0};
    TRY(directory_list(provenance->directory, ".", &names));
    size_t first = names.count > most ? arc4random() : 0;
    for (size_t index = 0; index < names.count && most; index++) {
        const char *name = names.items[(first + index) % names.count];
        if (!text_starts_with(name, RUNNING_PREFIX))
            continue;
        TRY(load_record(provenance, name, tidies, writers));
        most--;
    }
    return 0;
}

int writers_load(const struct provenance *provenance, bool tidies, struct writers *writers)
{
    if (provenance->directory < 0)
        return 0;
    int damage = load_ended(provenance, writers);
    TRY(damage);
    if (damage && tidies)
        compact(provenance);
    return load_running(provenance, tidies, SIZE_MAX, writers);
}

uint64_t writers_until(const struct writers *writers, const char *path)
{
    uint64_t latest = 0;
    for (uint32_t number = 0; number < writers->until_ns.count; number++) {
        const char *place = intern_get(&writers->places, number, NULL);
        if (writers->until_ns.items[number] <= latest)
            continue;
        AUTO_FREE char *literal = writers_literal(place);
        if (!path || search_covers(literal, writers_wildcards(place), path))
            latest = writers->until_ns.items[number];
    }
    return latest;
}

void writers_free(struct writers *writers)
{
    intern_free(&writers->places);
    free(writers->until_ns.items);
}

// By the cgroup, so that a reload finds it. Returns a string to free.
static char *name_record(const char *cgroup)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    char text[2 * sizeof hash + 1];
    if (cgroup)
        crypto_generichash(hash, sizeof hash, (const unsigned char *)cgroup, strlen(cgroup), NULL, 0);
    else
        arc4random_buf(hash, sizeof hash);
    return format_string(RUNNING_PREFIX "%s", sodium_bin2hex(text, sizeof text, hash, sizeof hash));
}

// What the record lacks.
static void format_record(const struct writer *writer, const char *cgroup, const struct buffer *record,
                          struct buffer *more)
{
    AUTO_WRITERS struct writers known = {0};
    if (record->length)
        note_record(&known, record, 0);
    else
        buffer_add(more, cgroup, strlen(cgroup) + 1);
    vector_each(place, writer->places)
        if (!intern_holds(&known.places, *place, strlen(*place) + 1))
            buffer_add(more, *place, strlen(*place) + 1);
}

void writer_begin(struct writer *writer, const char *cgroup)
{
    // All that a dry run writes goes to its layers.
    if (!writer->user.writes || writer->context->is_dry_run)
        return;
    writer->name = name_record(cgroup);
    writer->lock = -1;
    writer->boot_ns = clock_to_wall(0);
    AUTO_PROVENANCE struct provenance provenance = NO_PROVENANCE;
    if (provenance_open(writer->context, writer->user, &provenance) < 0)
        return;
    AUTO_WRITERS struct writers others = {0};
    load_running(&provenance, true, CHECKS_PER_START, &others);
    AUTO_BUFFER struct buffer record = {0}, more = {0};
    provenance_read(&provenance, writer->name, &record);
    format_record(writer, cgroup ? cgroup : NO_CGROUP, &record, &more);
    if (provenance_append(&provenance, writer->name, &more) < 0)
        fchmod(provenance.directory, S_IRWXU | UNRECORDED);
    writer->lock = openat(provenance.directory, writer->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    flock(writer->lock, LOCK_EX | LOCK_NB);
}

void writer_end(struct writer *writer)
{
    AUTO_PROVENANCE struct provenance provenance = NO_PROVENANCE;
    if (!writer->name || provenance_open(writer->context, writer->user, &provenance) < 0)
        return;
    writer->ended_ns = clock_ns(CLOCK_REALTIME);
    // If the clock was set back meanwhile, its files have later times than that.
    if (clock_to_wall(0) < writer->boot_ns)
        writer->ended_ns = writer->boot_ns + clock_since_boot();
    // With what reloads have added. One that could not be written is empty.
    AUTO_BUFFER struct buffer record = {0};
    provenance_read(&provenance, writer->name, &record);
    if (enter_end(&provenance, &record, writer->ended_ns))
        unlinkat(provenance.directory, writer->name, 0);
    else if (!record.length)
        fchmod(provenance.directory, S_IRWXU | UNRECORDED);
}

void writer_await_tick(const struct writer *writer)
{
    for (int poll = 0; poll < MAX_TICK_POLLS && clock_ns(CLOCK_REALTIME_COARSE) <= writer->ended_ns; poll++)
        usleep(TICK_POLL_US);
}

void writer_free(struct writer *writer)
{
    if (writer->name)
        close_descriptor(&writer->lock);
    free(writer->name);
}
