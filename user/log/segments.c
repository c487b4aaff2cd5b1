#include "log/segments.h"

#include <inttypes.h>
#include <sys/file.h>
#include <zlib.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

#define SEQUENCE_DIGITS 16

int segments_list(const char *directory, uint64_t live_from, segments *list)
{
    AUTO_STRINGS strings names = {0};
    TRY(directory_list(AT_FDCWD, directory, &names));
    vector_each(name, &names) {
        if (strspn(*name, "0123456789") != SEQUENCE_DIGITS)
            continue;
        const char *suffix = *name + SEQUENCE_DIGITS;
        struct segment segment = {strtoull(*name, NULL, 10), text_equal(suffix, ".jsonl.gz")};
        // A crash can leave both forms, each whole. The plain one sorts first, and is compressed again.
        bool is_listed = list->count && list->items[list->count - 1].from == segment.from;
        if ((segment.is_compressed || text_equal(suffix, ".jsonl")) && segment.from < live_from && !is_listed)
            vector_push(list, segment);
    }
    return 0;
}

char *segment_path(const char *directory, struct segment segment)
{
    return format_string("%s/%0*" PRIu64 ".jsonl%s", directory, SEQUENCE_DIGITS, segment.from,
                         segment.is_compressed ? ".gz" : "");
}

static int load(const char *directory, struct segment segment, bool only_header, struct buffer *text)
{
    AUTO_FREE char *path = segment_path(directory, segment);
    AUTO_FREE char *compressed = segment_path(directory, (struct segment){segment.from, true});
    gzFile file = gzopen(path, "rbe");
    if (!file && !(file = gzopen(compressed, "rbe")))
        return fail_errno("cannot open %s", path);
    char chunk[1 << 16];
    int length, wanted = only_header ? 1024 : sizeof chunk;
    buffer_add(text, "", 0);
    while ((length = gzread(file, chunk, (unsigned)wanted)) > 0 && text->length < MAX_SEGMENT_BYTES) {
        buffer_add(text, chunk, (size_t)length);
        if (only_header && memchr(chunk, '\n', (size_t)length))
            break;
    }
    bool is_whole = gzclose(file) == Z_OK && (length == 0 || (length > 0 && only_header));
    return is_whole ? 0 : fail(EIO, "%s is damaged", path);
}

int segment_load(const char *directory, struct segment segment, struct buffer *text)
{
    return load(directory, segment, false, text);
}

cJSON *segment_load_header(const char *directory, struct segment segment)
{
    AUTO_BUFFER struct buffer text = {0};
    return load(directory, segment, true, &text) < 0 ? NULL : header_read(text.bytes, "segment");
}

cJSON *header_read(const char *line, const char *op)
{
    AUTO_FREE char *start = format_string("{\"v\":1,\"type\":\"log\",\"op\":\"%s\"", op);
    return text_starts_with(line, start) ? cJSON_Parse(line) : NULL;
}

cJSON *header_new(const char *op)
{
    cJSON *header = json_object();
    json_set_count(header, "v", 1);
    json_set_string(header, "type", "log");
    json_set_string(header, "op", op);
    return header;
}

void header_write(const cJSON *header, const struct signing_key *key, struct buffer *lines)
{
    AUTO_FREE char *text = json_text(header);
    AUTO_FREE char *public_part = public_key_format(&key->public_part);
    size_t start = lines->length;
    buffer_add(lines, text, strlen(text) - 1);
    buffer_format(lines, ",\"logKey\":\"%s\"", public_part);
    chain_seal_alone(lines, start, key);
}

bool header_is_absorbed(const cJSON *header, const cJSON *earlier)
{
    return json_is_true(header, "pruned") && json_count(header, "to", 1) <= json_count(earlier, "to", 0);
}

void header_add_chain(cJSON *header, const char *sandbox, uid_t owner, const struct chain *chain)
{
    cJSON *member = must(cJSON_AddObjectToObject(json_section(header, "open"), sandbox));
    AUTO_FREE char *hash = base64_encode(chain->hash, sizeof chain->hash);
    json_set_count(member, "owner", owner);
    json_set_count(member, "link", (long long)chain->link);
    json_set_string(member, "hash", hash);
}

struct chain header_chain(const cJSON *member)
{
    struct chain chain = {.link = (uint64_t)json_count(member, "link", 0)};
    const char *hash = json_string(member, "hash", "");
    return base64_decode(hash, strlen(hash), chain.hash, sizeof chain.hash) ? chain : (struct chain){0};
}

int segments_lock(const char *directory, int how)
{
    AUTO_CLOSE int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, how)) < 0)
        return fail_errno("cannot open %s", directory);
    return take_descriptor(&lock);
}
