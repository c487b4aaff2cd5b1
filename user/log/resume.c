// Opening a log's directory for writing.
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
    return 0;
}

// If the tail was cut, numbering goes on from the head, and so the gap stays for `verify` to find.
static void read_head(struct log_writer *writer)
{
    AUTO_FREE char *path = path_join(writer->directory, HEAD_FILE);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *head =
        file_read(AT_FDCWD, path, 1024, &text) == 0 ? header_read(text.bytes, "head") : NULL;
    writer->sequence = writer->head_sequence = (uint64_t)json_count(head, "to", 0);
}

static void follow_header(struct log_writer *writer, const char *text)
{
    AUTO_JSON cJSON *header = header_read(text, "segment");
    writer->from = (uint64_t)json_count(header, "from", 0);
    writer->sequence = MAX(writer->sequence + 1, writer->from) - 1;
    const cJSON *member, *open = json_member(header, "open");
    cJSON_ArrayForEach(member, open) {
        struct open_chain *chain =
            log_writer_open_chain(writer, member->string, (uid_t)json_count(member, "owner", 0));
        chain->added = chain->written = header_chain(member);
    }
}

static void follow_record(struct log_writer *writer, const struct line *line)
{
    struct seal seal;
    writer->sequence = MAX(writer->sequence, line->sequence);
    writer->from = writer->from ? writer->from : line->sequence;
    if (!seal_read(line->text, line->length, &seal) || !seal.chain.link)
        return;
    struct open_chain *chain = log_writer_open_chain(writer, line->sandbox, line->owner);
    chain->added = chain->written = seal.chain;
    chain->is_signed = seal.is_signed;
    if ((chain->has_ended = line_is(line, "sandbox", "end")))
        log_writer_forget_ended(writer);
}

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
    // A line that a crash cut short is no record. What it would have counted is reported as a loss.
    writer->size = rest - text.bytes;
    if (ftruncate(writer->file, writer->size) < 0)
        return fail_errno("%s: cannot remove its cut last line", path);
    if (!writer->from)
        close_descriptor(&writer->file);
    return 0;
}

int log_writer_open(const char *directory, struct log_writer *writer)
{
    *writer = (struct log_writer){.directory = copy_string(directory), .file = -1};
    TRY(directory_make(directory, 0700));
    TRY(load_identity(writer));
    read_head(writer);
    AUTO_FREE char *path = path_join(directory, LIVE_SEGMENT);
    writer->file = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (writer->file < 0 && errno != ENOENT)
        return fail_errno("%s: cannot open the log", path);
    if (writer->file >= 0)
        TRY(follow_live_segment(writer, path));
    writer->resumed_after = writer->written_sequence = writer->sequence;
    writer->resumed_ns = clock_ns(CLOCK_REALTIME);
    return writer->file < 0 ? log_writer_rotate(writer) : 0;
}
