#include "log/writer.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/record.h"

#define HINTS 2048
#define MAX_RETRY_BYTES (4 << 20)
#define CHECKPOINT "\"type\":\"checkpoint\",\"op\":\"sign\""

// Every event looks for its chain, so the search starts where an id that begins alike was found last.
struct open_chain *log_writer_find_chain(const struct log_writer *writer, const char *sandbox)
{
    static uint32_t hints[HINTS];
    uint32_t *hint =
        &hints[*sandbox ? ((unsigned char)sandbox[0] * 37U + (unsigned char)sandbox[1]) % HINTS : 0];
    for (size_t left = writer->chains.count; left; left--, ++*hint) {
        if (*hint >= writer->chains.count)
            *hint = 0;
        struct open_chain *chain = &writer->chains.items[*hint];
        if (*chain->sandbox == *sandbox && text_equal(chain->sandbox, sandbox))
            return chain;
    }
    return NULL;
}

struct open_chain *log_writer_open_chain(struct log_writer *writer, const char *sandbox, uid_t owner)
{
    struct open_chain *found = log_writer_find_chain(writer, sandbox), fresh = {.owner = owner};
    if (found)
        return found;
    snprintf(fresh.sandbox, sizeof fresh.sandbox, "%s", sandbox);
    vector_push(&writer->chains, fresh);
    return &writer->chains.items[writer->chains.count - 1];
}

void log_writer_forget_ended(struct log_writer *writer)
{
    size_t kept = 0;
    vector_each(chain, &writer->chains)
        if (!chain->has_ended)
            writer->chains.items[kept++] = *chain;
    writer->chains.count = kept;
}

// The members before "type". Most records pass through here, so they are spelt out rather than formatted.
static void add_origin(struct log_writer *writer, uint64_t wall_ns, const char *sandbox, uid_t owner)
{
    struct buffer *line = &writer->waiting;
    char timestamp[TIMESTAMP_BYTES];
    timestamp_format(wall_ns, timestamp);
    buffer_add_string(line, LINE_START);
    buffer_add_number(line, writer->sequence);
    buffer_add_string(line, ",\"ts\":\"");
    buffer_add_string(line, timestamp);
    buffer_add_string(line, "\",\"host\":");
    buffer_add(line, writer->host.bytes, writer->host.length);
    buffer_add_string(line, ",\"sandbox\":\"");
    buffer_add_string(line, sandbox);
    buffer_add_string(line, "\",\"owner\":");
    buffer_add_number(line, owner);
    buffer_add_byte(line, ',');
}

static void drop_batch(struct log_writer *writer, struct open_chain *chain)
{
    if (!chain->reads)
        return;
    batcher_free(chain->reads);
    free(TAKE(chain->reads));
    writer->open_batches--;
}

static void seal_batch(struct log_writer *writer, struct open_chain *chain)
{
    const struct batcher *reads = chain->reads;
    if (!reads)
        return;
    size_t start = writer->waiting.length;
    writer->sequence += reads->count;
    add_origin(writer, (uint64_t)reads->first_us * 1000, chain->sandbox, chain->owner);
    batcher_print(reads, &writer->waiting);
    chain_extend(&chain->added, reads->count, &writer->waiting, start, NULL);
    chain->is_signed = false;
    drop_batch(writer, chain);
}

bool log_writer_add_read(struct log_writer *writer, const char *sandbox, const struct action *action)
{
    struct open_chain *chain = batcher_takes(action) ? log_writer_find_chain(writer, sandbox) : NULL;
    if (!chain || chain->has_ended)
        return false;
    if (!chain->reads) {
        chain->reads = allocate(sizeof *chain->reads);
        writer->open_batches++;
    }
    batcher_add_read(chain->reads, action);
    if (batcher_is_full(chain->reads))
        seal_batch(writer, chain);
    return true;
}

bool log_writer_has_waiting(const struct log_writer *writer)
{
    return writer->waiting.length || writer->open_batches;
}

static void serialise(struct log_writer *writer, const struct log_entry *entry)
{
    struct open_chain *chain = entry->role == ENTRY_OPENS_CHAIN
                                   ? log_writer_open_chain(writer, entry->sandbox, entry->owner)
                                   : log_writer_find_chain(writer, entry->sandbox);
    if (chain)
        seal_batch(writer, chain);
    struct buffer *line = &writer->waiting;
    size_t start = line->length;
    writer->sequence++;
    add_origin(writer, entry->wall_ns, entry->sandbox, entry->owner);
    // So that the file is safe to print, and `picket events` need not change a line that is hashed.
    text_add_json_for_terminal(line, entry->members);
    buffer_add_string(line, ",\"count\":");
    buffer_add_number(line, entry->count);
    if (!chain || chain->has_ended) {
        chain_seal_alone(line, start, &writer->key);
        return;
    }
    chain->has_ended = entry->role == ENTRY_ENDS_CHAIN;
    chain->is_signed = chain->has_ended || entry->role == ENTRY_SIGNS_CHAIN;
    chain_extend(&chain->added, 1, line, start, chain->is_signed ? &writer->key : NULL);
}

void log_writer_add(struct log_writer *writer, struct log_entry entry)
{
    serialise(writer, &entry);
    if (!entry.retry_on_write_error)
        return;
    entry.sandbox = strings_keep(&writer->owned, copy_string(entry.sandbox));
    entry.members = strings_keep(&writer->owned, copy_string(entry.members));
    vector_push(&writer->retries, entry);
}

void log_writer_add_loss(struct log_writer *writer, const char *op, const char *members)
{
    AUTO_FREE char *all = format_string("\"type\":\"loss\",\"op\":\"%s\",\"allowed\":0%s", op, members);
    log_writer_add(writer, (struct log_entry){clock_ns(CLOCK_REALTIME), HOST_ID, 0, all, 0, true});
}

// An empty file needs no block, so a full disk can take it.
void log_writer_mark_incomplete(struct log_writer *writer, bool is_incomplete)
{
    if (writer->is_incomplete == is_incomplete)
        return;
    AUTO_FREE char *path = path_join(writer->directory, INCOMPLETE_FILE);
    AUTO_CLOSE int file = is_incomplete ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (is_incomplete ? file >= 0 : unlink(path) == 0 || errno == ENOENT)
        writer->is_incomplete = is_incomplete;
}

// Leaves only the retries waiting.
static void roll_back(struct log_writer *writer)
{
    buffer_truncate(&writer->waiting, 0);
    writer->sequence = writer->written_sequence;
    size_t kept = 0;
    vector_each(chain, &writer->chains) {
        chain->is_signed &= chain->added.link == chain->written.link;
        chain->added = chain->written;
        chain->has_ended = false;
        if (chain->written.link)
            writer->chains.items[kept++] = *chain;
    }
    writer->chains.count = kept;
    for (kept = 0; kept < writer->retries.count && writer->waiting.length < MAX_RETRY_BYTES; kept++)
        serialise(writer, &writer->retries.items[kept]);
    writer->has_dropped_retries |= kept < writer->retries.count;
    writer->retries.count = kept;
    while (writer->owned.count > 2 * kept)
        free(writer->owned.items[--writer->owned.count]);
}

// Someone else has changed the live segment. A line that they cut short must not swallow the next record.
static void follow_disturbance(struct log_writer *writer)
{
    struct stat status;
    if (fstat(writer->file, &status) < 0 || (status.st_size == writer->size && status.st_nlink))
        return;
    if (status.st_size < writer->size) {
        AUTO_FREE char *members =
            format_string(",\"bytesCut\":%lld", (long long)(writer->size - status.st_size));
        log_writer_add_loss(writer, "torn", members);
    }
    writer->is_disturbed = true;
    writer->size = status.st_size;
    char last;
    if (writer->size && pread(writer->file, &last, 1, writer->size - 1) == 1 && last != '\n')
        writer->size += descriptor_write(writer->file, "\n", 1) == 0;
    reserve_measure(&writer->reserve, writer->file, writer->reserve_wanted);
}

static int append(struct log_writer *writer)
{
    int result = descriptor_write(writer->file, writer->waiting.bytes, writer->waiting.length);
    writer->write_error = -result;
    if (result == 0)
        return 0;
    if (ftruncate(writer->file, writer->size) < 0)
        result = fail_errno("%s, and cannot take back what was written", error_message());
    reserve_measure(&writer->reserve, writer->file, writer->reserve_wanted);
    return result;
}

// Writes all that waits or none of it, and only if `spare` bytes are left after it.
static int write_waiting(struct log_writer *writer, off_t spare)
{
    vector_each(chain, &writer->chains)
        seal_batch(writer, chain);
    off_t end = writer->size + (off_t)writer->waiting.length;
    int result = reserve_extend(&writer->reserve, writer->file, end + spare);
    if (result < 0 || (result = append(writer)) < 0) {
        roll_back(writer);
        return result;
    }
    buffer_truncate(&writer->waiting, 0);
    writer->size = end;
    writer->written_sequence = writer->sequence;
    writer->retries.count = 0;
    strings_free(&writer->owned);
    vector_each(chain, &writer->chains)
        chain->written = chain->added;
    log_writer_forget_ended(writer);
    if (writer->has_dropped_retries)
        log_writer_add_loss(writer, "unwritten", "");
    writer->has_dropped_retries = false;
    return 0;
}

int log_writer_flush(struct log_writer *writer)
{
    follow_disturbance(writer);
    int result = write_waiting(writer, writer->reserve.bytes);
    if (result == 0)
        return 0;
    AUTO_FREE char *cause = copy_string(error_message());
    log_writer_mark_incomplete(writer, true);
    if (writer->waiting.length)
        write_waiting(writer, 0);
    return fail(-result, "%s", cause);
}

// The other half is for the ends and alerts of what has been let in.
int log_writer_commit(struct log_writer *writer, struct log_entry entry)
{
    serialise(writer, &entry);
    follow_disturbance(writer);
    return write_waiting(writer, writer->reserve.bytes / 2);
}

int log_writer_check(struct log_writer *writer)
{
    TRY(reserve_extend(&writer->reserve, writer->file, writer->size + writer->reserve.bytes));
    return writer->write_error ? fail(writer->write_error, "cannot write: %s", strerror(writer->write_error))
                               : 0;
}

void log_writer_add_checkpoints(struct log_writer *writer, uint64_t wall_ns)
{
    vector_each(chain, &writer->chains)
        if ((!chain->is_signed || chain->reads) && chain->added.link)
            serialise(writer, &(struct log_entry){wall_ns, chain->sandbox, chain->owner, CHECKPOINT,
                                                  .role = ENTRY_SIGNS_CHAIN});
}

int log_writer_save_head(struct log_writer *writer)
{
    if (writer->has_head && writer->head_sequence == writer->written_sequence)
        return 0;
    AUTO_JSON cJSON *head = header_new("head");
    json_set_count(head, "to", (long long)writer->written_sequence);
    json_set_string(head, "bootId", writer->boot_id);
    AUTO_BUFFER struct buffer line = {0};
    header_write(head, &writer->key, &line);
    // Starts the records on their way to the disk, and does not wait for it.
    sync_file_range(writer->file, 0, 0, SYNC_FILE_RANGE_WRITE);
    AUTO_FREE char *path = path_join(writer->directory, HEAD_FILE);
    TRY(file_replace(path, line.bytes, 0600));
    writer->head_sequence = writer->written_sequence;
    writer->has_head = true;
    return 0;
}

// At every moment the live name leads to a whole segment.
int log_writer_rotate(struct log_writer *writer)
{
    AUTO_JSON cJSON *header = header_new("segment");
    json_set_count(header, "from", (long long)writer->written_sequence + 1);
    vector_each(chain, &writer->chains)
        if (chain->written.link)
            header_add_chain(header, chain->sandbox, chain->owner, &chain->written);
    AUTO_BUFFER struct buffer line = {0};
    header_write(header, &writer->key, &line);

    AUTO_FREE char *live = path_join(writer->directory, LIVE_SEGMENT);
    AUTO_FREE char *staging = format_string("%s.new", live);
    AUTO_FREE char *closed = segment_path(writer->directory, (struct segment){writer->from});
    AUTO_CLOSE int file = open(staging, O_RDWR | O_APPEND | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno("cannot open %s", staging);
    struct reserve reserve;
    reserve_measure(&reserve, file, writer->reserve_wanted);
    int result = reserve_extend(&reserve, file, (off_t)line.length + reserve.bytes);
    // The old segment has a reserve, and goes on until the new one can have its own.
    if (result < 0 && writer->file >= 0) {
        unlink(staging);
        return result;
    }
    TRY(descriptor_write(file, line.bytes, line.length));
    if ((writer->file >= 0 && link(live, closed) < 0 && errno != EEXIST && errno != ENOENT) ||
        rename(staging, live) < 0)
        return fail_errno("cannot replace %s", live);
    close_descriptor(&writer->file);
    writer->file = take_descriptor(&file);
    writer->size = (off_t)line.length;
    writer->reserve = reserve;
    writer->from = writer->written_sequence + 1;
    writer->is_disturbed = false;
    return 0;
}

void log_writer_close(struct log_writer *writer)
{
    close_descriptor(&writer->file);
    free(writer->directory);
    free(writer->id);
    free(writer->boot_id);
    free(writer->retries.items);
    vector_each(chain, &writer->chains)
        drop_batch(writer, chain);
    free(writer->chains.items);
    strings_free(&writer->owned);
    buffer_free(&writer->host);
    buffer_free(&writer->waiting);
    *writer = (struct log_writer){.file = -1};
}
