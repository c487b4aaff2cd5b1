// Opening a log's directory for writing.
#include <inttypes.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "log/writer.h"

#define ID_BYTES 16

// Reads a file of random bytes, making it the first time. A damaged one is never replaced.
static int load_random(const char *directory, const char *name, unsigned char *bytes, size_t length)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_BUFFER struct buffer text = {0};
    int result = file_read(AT_FDCWD, path, 256, &text);
    if (result == -ENOENT || (result == 0 && !text.length)) {
        randombytes_buf(bytes, length);
        AUTO_FREE char *spelt = allocate(2 * length + 1);
        TRY(file_replace(path, sodium_bin2hex(spelt, 2 * length + 1, bytes, length), 0600));
        AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
        return fsync(file) < 0 ? fail_errno("cannot save %s", path) : 0;
    }
    TRY(result);
    size_t decoded = 0;
    if (sodium_hex2bin(bytes, length, text.bytes, text.length, "\n", &decoded, NULL) < 0 || decoded != length)
        return fail(EINVAL, "%s is damaged. Fix: restore it, or move %s away to start a new log", path,
                    directory);
    return 0;
}

static int load_identity(struct log_writer *writer)
{
    unsigned char id[ID_BYTES], seed[crypto_sign_SEEDBYTES];
    TRY(load_random(writer->directory, "id", id, sizeof id));
    TRY(load_random(writer->directory, "key", seed, sizeof seed));
    writer->id = sodium_bin2hex(allocate(2 * sizeof id + 1), 2 * sizeof id + 1, id, sizeof id);
    crypto_sign_seed_keypair(writer->key.public_part.bytes, writer->key.secret, seed);
    struct utsname names;
    uname(&names);
    text_add_json(&writer->host, names.nodename, strlen(names.nodename));
    AUTO_BUFFER struct buffer boot = {0};
    file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot);
    writer->boot_id = must(strndup(buffer_text(&boot), strcspn(buffer_text(&boot), "\n")));
    return 0;
}

static void read_head(struct log_writer *writer)
{
    AUTO_FREE char *path = path_join(writer->directory, HEAD_FILE);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *head =
        file_read(AT_FDCWD, path, 1024, &text) == 0 ? header_read(text.bytes, "head") : NULL;
    writer->has_head = head;
    writer->head_sequence = (uint64_t)json_count(head, "to", 0);
    writer->has_rebooted = !text_equal(json_string(head, "bootId", ""), writer->boot_id);
}

static void follow_header(struct log_writer *writer, const char *text)
{
    AUTO_JSON cJSON *header = header_read(text, "segment");
    writer->from = (uint64_t)json_count(header, "from", 0);
    writer->sequence = MAX(writer->sequence + 1, writer->from) - 1;
    json_each(member, json_member(header, "open")) {
        struct open_chain *chain =
            log_writer_open_chain(writer, member->string, (uid_t)json_count(member, "owner", 0));
        chain->added = chain->written = header_chain(member);
    }
}

static void follow_record(struct log_writer *writer, const struct line *line)
{
    struct seal seal;
    writer->sequence = MAX(writer->sequence, line->sequence);
    writer->from = writer->from ? writer->from : line->sequence - line->records + 1;
    if (!seal_read(line->text, line->length, &seal) || !seal.chain.link)
        return;
    struct open_chain *chain = log_writer_open_chain(writer, line->sandbox, line->owner);
    chain->added = chain->written = seal.chain;
    chain->is_signed = seal.is_signed;
    chain->has_ended = line_is(line, "sandbox", "end");
    if (chain->has_ended)
        log_writer_forget_ended(writer);
}

// Returns the length of a last line that was cut short, which it removes.
static int follow_live_segment(struct log_writer *writer, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    if (descriptor_read(writer->file, MAX_SEGMENT_BYTES, &text) < 0)
        return fail(EIO, "%s: %s", path, error_message());
    follow_header(writer, text.bytes);
    size_t length;
    char *rest = text.bytes;
    for (char *next; (next = lines_next(&rest, text.bytes + text.length, &length));) {
        struct line line;
        if (line_read(next, length, &line))
            follow_record(writer, &line);
    }
    writer->size = rest - text.bytes;
    int torn_bytes = (int)(text.bytes + text.length - rest);
    if (torn_bytes) {
        // In case this writer dies before it has recorded the tear.
        log_writer_mark_incomplete(writer, true);
        if (ftruncate(writer->file, writer->size) < 0)
            return fail_errno("%s: cannot remove its cut last line", path);
    }
    reserve_measure(&writer->reserve, writer->file, writer->reserve_wanted);
    if (!writer->from)
        close_descriptor(&writer->file);
    return torn_bytes;
}

// Numbering goes on from the head, so what was cut leaves a gap, which this record comes right after.
static void record_tear(struct log_writer *writer, uint64_t records, int bytes)
{
    AUTO_FREE char *members = format_string(",\"missing\":%" PRIu64 ",\"bytesLeft\":%d,\"rebooted\":%s",
                                            records, bytes, writer->has_rebooted ? "true" : "false");
    log_writer_add_loss(writer, "torn", members);
}

int log_writer_open(const char *directory, off_t reserve_bytes, struct log_writer *writer)
{
    *writer =
        (struct log_writer){.directory = copy_string(directory), .file = -1, .reserve_wanted = reserve_bytes};
    TRY(directory_make(directory, 0700));
    TRY(load_identity(writer));
    read_head(writer);
    AUTO_FREE char *mark = path_join(directory, INCOMPLETE_FILE);
    bool was_incomplete = writer->is_incomplete = access(mark, F_OK) == 0;
    AUTO_FREE char *path = path_join(directory, LIVE_SEGMENT);
    writer->file = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (writer->file < 0 && errno != ENOENT)
        return fail_errno("%s: cannot open the log", path);
    int torn_bytes = writer->file < 0 ? 0 : follow_live_segment(writer, path);
    TRY(torn_bytes);
    uint64_t missing = writer->head_sequence - MIN(writer->head_sequence, writer->sequence);
    writer->resumed_after = writer->written_sequence = writer->sequence += missing;
    writer->resumed_ns = clock_ns(CLOCK_REALTIME);
    TRY(writer->file < 0 ? log_writer_rotate(writer) : 0);
    // From its first record on, a log that lacks a head has been tampered with.
    if (!writer->sequence)
        log_writer_save_head(writer);
    if (missing || torn_bytes)
        record_tear(writer, missing, torn_bytes);
    if (was_incomplete)
        log_writer_add_loss(writer, "unwritten", "");
    return 0;
}
