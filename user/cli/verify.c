#include <inttypes.h>
#include <sys/file.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/command.h"
#include "event/input.h"
#include "event/reader.h"
#include "log/verifier.h"

#define STATUS_TAMPERED 1

// A key is given as itself, or as a file that holds it.
static int choose_key(const char *given, struct verifier *verifier)
{
    unsigned char *key = verifier->key.bytes;
    size_t size = sizeof verifier->key.bytes;
    AUTO_BUFFER struct buffer text = {0};
    verifier->has_key = (given && base64_decode(given, strlen(given), key, size)) ||
                        (file_read(AT_FDCWD, given ? given : PUBLIC_KEY_FILE, 256, &text) == 0 &&
                         base64_decode(text.bytes, strcspn(text.bytes, " \r\n"), key, size));
    return given && !verifier->has_key
               ? fail(EINVAL, "--key takes a host's public key, or a copy of its " PUBLIC_KEY_FILE)
               : 0;
}

// Line ends and a BOM can change in a copy, and are no part of a record.
static void take_line(struct verifier *verifier, struct buffer *line, bool is_unfinished)
{
    verifier->line_number++;
    while (line->length && strchr("\r\n", line->bytes[line->length - 1]))
        buffer_truncate(line, line->length - 1);
    size_t skipped = text_starts_with(buffer_text(line), "\xef\xbb\xbf") ? 3 : 0;
    if (line->length > skipped)
        verifier_take(verifier, line->bytes + skipped, line->length - skipped, is_unfinished);
    buffer_truncate(line, 0);
}

// In a file that `is_growing`, a last line may be half written.
static int take_file(struct verifier *verifier, int file, const char *name, bool is_growing)
{
    if (file < 0)
        return fail_errno("cannot read %s", name);
    verifier->file = name;
    verifier->line_number = 0;
    AUTO_INPUT struct input input = {.file = file};
    AUTO_BUFFER struct buffer line = {0};
    char chunk[1 << 16];
    ssize_t length = 0;
    while ((length = input_read(&input, chunk, sizeof chunk)) > 0) {
        for (char *at = chunk, *end = chunk + length, *line_end; at < end; at = line_end) {
            line_end = memchr(at, '\n', (size_t)(end - at));
            line_end = line_end ? line_end + 1 : end;
            buffer_add(&line, at, (size_t)(line_end - at));
            if (line_end[-1] == '\n' || line.length > LOG_MAX_LINE_BYTES)
                take_line(verifier, &line, false);
        }
    }
    if (length < 0 && input.format != INPUT_COMPRESSED)
        return fail(EIO, "%s: %s", name, error_message());
    if (line.length && !is_growing)
        take_line(verifier, &line, length == 0);
    if (length < 0 || input.is_cut)
        verifier_take(verifier, "", 0, input.is_cut);
    return 0;
}

static int take_path(struct verifier *verifier, const char *path)
{
    bool is_input = text_equal(path, "-");
    AUTO_CLOSE int file = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return take_file(verifier, file, is_input ? "standard input" : path, false);
}

static uint64_t first_sequence_of(int live)
{
    static const char key[] = "\"from\":";
    char start[128] = {0};
    const char *from = pread(live, start, sizeof start - 1, 0) > 0 ? strstr(start, key) : NULL;
    return from ? strtoull(from + strlen(key), NULL, 10) : UINT64_MAX;
}

// The daemon may be writing meanwhile, so the head is read first, and the live segment opened next.
static int take_directory(struct verifier *verifier, const char *directory)
{
    AUTO_CLOSE int lock = segments_lock(directory, LOCK_SH);
    if (lock == -EACCES)
        return fail(
            EACCES,
            "only root can read %s; to check one sandbox, try: picket events SANDBOX | picket verify -",
            directory);
    TRY(lock);
    AUTO_BUFFER struct buffer head = {0};
    file_read(lock, HEAD_FILE, 1024, &head);
    verifier->is_incomplete = faccessat(lock, INCOMPLETE_FILE, F_OK, 0) == 0;
    AUTO_CLOSE int live = openat(lock, LIVE_SEGMENT, O_RDONLY | O_CLOEXEC);
    AUTO_VECTOR segments closed = {0};
    TRY(segments_list(directory, first_sequence_of(live), &closed));
    if (live < 0 && !closed.count && !head.length)
        return fail(ENOENT, "%s holds no log", directory);
    vector_each(segment, &closed) {
        AUTO_JSON cJSON *header = segment_load_header(directory, *segment);
        if (header_is_absorbed(header, verifier->segment))
            continue;
        AUTO_FREE char *path = segment_path(directory, *segment);
        TRY(take_path(verifier, path));
    }
    AUTO_FREE char *path = path_join(directory, LIVE_SEGMENT);
    verifier->file = path;
    if (live >= 0)
        TRY(take_file(verifier, live, path, true));
    verifier_finish(verifier, buffer_text(&head));
    return 0;
}

static int take_all(struct verifier *verifier, const struct invocation *invocation)
{
    const char *first = invocation->operands.count ? operand(invocation, 0) : LOG_DIRECTORY;
    if (!invocation->operands.count || (invocation->operands.count == 1 && path_is_directory(first)))
        return take_directory(verifier, first);
    vector_each(path, &invocation->operands)
        TRY(take_path(verifier, *path));
    verifier_finish(verifier, NULL);
    if (!verifier->records && !verifier->segment && !verifier->flaw_count)
        return fail(EINVAL, "%s holds no record", first);
    return 0;
}

static cJSON *describe_flaw(const struct flaw *flaw, cJSON *object)
{
    json_set_string(object, "problem", flaw->kind);
    json_set_count(object, "seq", (long long)flaw->sequence);
    json_set_string(object, "file", flaw->file);
    json_set_count(object, "line", (long long)flaw->line_number);
    json_set_string(object, "message", flaw->message);
    return object;
}

static void list_flaws(cJSON *result, const char *key, const flaw_list *flaws)
{
    cJSON *list = flaws->count ? json_set_array(result, key) : NULL;
    vector_each(flaw, flaws)
        json_append(list, describe_flaw(flaw, json_object()));
}

static void print_json(const struct verifier *verifier)
{
    AUTO_JSON cJSON *result = json_object();
    json_set_bool(result, "intact", !verifier->flaw_count);
    if (verifier->flaw_count) {
        describe_flaw(verifier->flaws.items, result);
        json_set_count(result, "problemCount", (long long)verifier->flaw_count);
    } else {
        json_set_count(result, "records", (long long)verifier->records);
        json_set_count(result, "pruned", (long long)verifier->pruned_records);
        json_set_count(result, "unsigned", (long long)verifier->unsigned_records);
    }
    if (verifier->lost_attempts)
        json_set_count(result, "lost", (long long)verifier->lost_attempts);
    list_flaws(result, "problems", &verifier->flaws);
    list_flaws(result, "recorded", &verifier->notes);
    json_print(result);
}

static void print_flaws(const flaw_list *flaws, enum style style, const char *ending)
{
    vector_each(flaw, flaws) {
        print_styled(stdout, style, "%s", flaw->kind);
        print_line(stdout, ": %s:%zu: %s%s", flaw->file, flaw->line_number, flaw->message, ending);
    }
}

static void print_words(const struct verifier *verifier)
{
    print_flaws(&verifier->flaws, STYLE_RED, "");
    if (verifier->flaw_count > verifier->flaws.count)
        print_line(stdout, "and %" PRIu64 " more faults", verifier->flaw_count - verifier->flaws.count);
    if (!verifier->flaw_count) {
        print_styled(stdout, STYLE_GREEN, "intact");
        print_line(stdout, ": %" PRIu64 " records", verifier->records);
    }
    print_flaws(&verifier->notes, STYLE_YELLOW, ", as a signed loss record says");
    if (verifier->flaw_count)
        return;
    if (verifier->lost_attempts)
        print_line(stdout, "%" PRIu64 " attempts have no record, and loss records count them",
                   verifier->lost_attempts);
    if (verifier->pruned_records)
        print_line(stdout, "%" PRIu64 " more gave way to the disk budget, as signed loss records say",
                   verifier->pruned_records);
    if (verifier->unsigned_records)
        print_line(stdout, "the latest %" PRIu64 " are chained, but not signed yet",
                   verifier->unsigned_records);
}

static int verify(const struct invocation *invocation)
{
    AUTO_VERIFIER struct verifier verifier = {0};
    TRY(choose_key(flag_value(invocation, "key"), &verifier));
    TRY(take_all(&verifier, invocation));
    (has_flag(invocation, "json") ? print_json : print_words)(&verifier);
    return verifier.flaw_count ? STATUS_TAMPERED : 0;
}

const struct command command_verify = {
    .name = "verify",
    .operands = "[FILE...]",
    .summary = "Check that a log has not been tampered with",
    .about = "Reports every record that was edited, removed or reordered, a truncated end, and the losses "
             "that the log itself records. FILE is the output of `run --events` or `picket events` (- is "
             "standard input), a series of segments in order, or a log's directory. The default is the "
             "host's log, which only root can read.\nExits with 0 if the log is intact, and 1 if it is not "
             "or is signed with another key.",
    .flags =
        FLAGS({"key", "KEY",
               "the writing host's public key, or a copy of its " PUBLIC_KEY_FILE "; default: this host's"},
              JSON_FLAG),
    .examples = EXAMPLES("sudo picket verify", "picket verify run.jsonl",
                         "picket verify --key ci-7.pub incident/log"),
    .run = verify,
};
