#include "log/verifier.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "log/batcher.h"

#define KEY_MEMBER "\"logKey\":\""

static struct flaw *add_flaw(struct verifier *verifier, flaw_list *list, const char *kind, uint64_t sequence,
                             const char *message)
{
    if (list->count == MAX_FLAWS)
        return NULL;
    const char *file = strings_keep(&verifier->texts, copy_string(verifier->file));
    const char *kept = strings_keep(&verifier->texts, copy_string(message));
    vector_push(list, {kind, sequence, file, kept, verifier->line_number});
    return &list->items[list->count - 1];
}

// Returns NULL if it is not kept. One fault upsets several checks, so only the first on a line is.
static PRINTF_LIKE(4) struct flaw *find(struct verifier *verifier, const char *kind, uint64_t sequence,
                                        const char *format, ...)
{
    if (verifier->is_line_flawed)
        return NULL;
    verifier->is_line_flawed = true;
    verifier->flaw_count++;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return add_flaw(verifier, &verifier->flaws, kind, sequence, message);
}

static struct tracked_chain *chain_of(struct verifier *verifier, const char *sandbox)
{
    return intern_item(&verifier->ids, &verifier->chains, sandbox, strlen(sandbox) + 1);
}

// A log names its key, but whoever rewrote it could name their own. So that only makes for a better message.
static void check_named_key(struct verifier *verifier, const char *text, uint64_t sequence)
{
    struct public_key named;
    const char *spelt = strstr(text, KEY_MEMBER);
    int length = BASE64_BYTES(sizeof named.bytes) - 1;
    if (verifier->names_other_key || !spelt || strlen(spelt += strlen(KEY_MEMBER)) < (size_t)length ||
        !base64_decode(spelt, (size_t)length, named.bytes, sizeof named.bytes) ||
        (verifier->has_key && memcmp(&named, &verifier->key, sizeof named) == 0))
        return;
    verifier->names_other_key = true;
    find(verifier, "untrusted", sequence,
         "it is signed with the key %.*s, which is not %s; if it is the writing host's, pass it with --key",
         length, spelt, verifier->has_key ? "the one expected" : "known here");
}

// With the wrong key every signature fails, which has been said once.
static bool is_forged(struct verifier *verifier, const struct seal *seal, const char *text,
                      const struct chain *before)
{
    bool is_good = verifier->has_key && seal_is_signed_by(seal, text, before, &verifier->key);
    verifier->has_good_signature |= is_good;
    return !is_good && (verifier->has_good_signature || !verifier->names_other_key);
}

static bool stands_alone(struct verifier *verifier, const char *text, size_t length)
{
    struct seal seal;
    check_named_key(verifier, text, 0);
    return seal_read(text, length, &seal) && !is_forged(verifier, &seal, text, &(struct chain){0});
}

static struct flaw *find_removed(struct verifier *verifier, uint64_t first, uint64_t last)
{
    if (first == last)
        return find(verifier, "removed", first, "record %" PRIu64 " was removed", first);
    return find(verifier, "removed", first, "records %" PRIu64 " to %" PRIu64 " were removed", first, last);
}

// Records that are missing from the middle of a segment that is not pruned have been named already.
static void close_segment(struct verifier *verifier)
{
    uint64_t expected = (uint64_t)json_count(verifier->segment, "records", 0);
    uint64_t from = (uint64_t)json_count(verifier->segment, "from", 0);
    uint64_t to = (uint64_t)json_count(verifier->segment, "to", 0);
    bool is_pruned = json_is_true(verifier->segment, "pruned");
    if (!is_pruned && verifier->sequence + verifier->unreadable < to)
        find_removed(verifier, verifier->sequence + 1, to);
    else if (is_pruned && verifier->records_in_segment < expected)
        find(verifier, "removed", from,
             "%" PRIu64 " of the records kept from %" PRIu64 " to %" PRIu64 " were removed",
             expected - verifier->records_in_segment, from, to);
    if (verifier->is_line_flawed || verifier->unreadable)
        verifier->last_break = to + 1;
    verifier->is_line_flawed = false;
    verifier->sequence = MAX(verifier->sequence, to);
    verifier->records_in_segment = 0;
}

static void take_header(struct verifier *verifier, cJSON *header, const char *text, size_t length)
{
    close_segment(verifier);
    uint64_t from = (uint64_t)json_count(header, "from", 1);
    if (!stands_alone(verifier, text, length)) {
        find(verifier, "edited", from,
             "the header of the segment that starts at record %" PRIu64 " was edited", from);
        // Nothing that it says is believed.
        json_free(&header);
        header = json_object();
        from = verifier->sequence + 1;
    }
    if (verifier->segment && from > verifier->sequence + 1 + verifier->unreadable) {
        find_removed(verifier, verifier->sequence + 1, from - 1);
        verifier->last_break = from;
    }
    if (!verifier->segment)
        verifier->first_sequence = from;
    verifier->sequence = MAX(verifier->sequence, from - 1);
    verifier->unreadable = 0;
    json_free(&verifier->segment);
    verifier->segment = header;
    json_each(member, json_member(header, "open")) {
        struct tracked_chain *chain = chain_of(verifier, member->string);
        chain->at = chain->at.link ? chain->at : header_chain(member);
    }
}

static uint64_t first_sequence_of(const struct line *line)
{
    return line->sequence - line->records + 1;
}

static bool is_in_gap(const struct gap *gap, const struct line *line, uint32_t chain, uint64_t link)
{
    uint64_t place = gap->chain ? link : line->sequence;
    return (!gap->chain || gap->chain == chain) && gap->first && place >= gap->first && place <= gap->last;
}

static void find_late(struct verifier *verifier, const struct line *line, uint32_t chain, uint64_t link)
{
    vector_each(flaw, &verifier->flaws) {
        if (!is_in_gap(&flaw->gap, line, chain, link))
            continue;
        if (flaw->returned++)
            return;
        uint64_t others = flaw->gap.last - flaw->gap.first;
        others -= MIN(others, line->records - 1);
        AUTO_FREE char *rest = format_string("; %" PRIu64 " more are not in their place beside it", others);
        flaw->kind = "reordered";
        flaw->sequence = first_sequence_of(line);
        flaw->message =
            strings_format(&verifier->texts, "record %" PRIu64 " belongs here, and was moved to %s:%zu%s",
                           flaw->sequence, verifier->file, verifier->line_number, others ? rest : "");
        return;
    }
    find(verifier, "reordered", line->sequence, "record %" PRIu64 " is repeated, or out of order",
         line->sequence);
}

// Returns false if the record comes too late.
static bool check_number(struct verifier *verifier, const struct line *line)
{
    uint64_t own_first = first_sequence_of(line);
    if (own_first <= verifier->sequence && (verifier->segment || verifier->line_number > 1))
        return false;
    uint64_t first = verifier->sequence + 1 + verifier->unreadable;
    if (verifier->unreadable)
        verifier->last_break = line->sequence;
    if (verifier->segment && own_first > first && !json_is_true(verifier->segment, "pruned")) {
        struct flaw *flaw = find_removed(verifier, first, own_first - 1);
        if (flaw)
            flaw->gap = (struct gap){first, own_first - 1};
        verifier->last_break = line->sequence;
    }
    verifier->sequence = line->sequence;
    verifier->unreadable = 0;
    return true;
}

static void find_edited_batch(struct verifier *verifier, uint64_t first, uint64_t last)
{
    find(verifier, "edited", first, "the batch of reads from record %" PRIu64 " to %" PRIu64 " was edited",
         first, last);
}

// The number of an edited record cannot be believed.
static void find_edited(struct verifier *verifier, const struct line *line)
{
    if (line->is_batch)
        find_edited_batch(verifier, first_sequence_of(line), line->sequence);
    else
        find(verifier, "edited", line->sequence, "record %" PRIu64 " was edited", line->sequence);
    verifier->unreadable += line->records;
}

static void find_missing_links(struct verifier *verifier, const struct tracked_chain *chain,
                               const struct line *line, uint64_t missing)
{
    if (verifier->last_break > chain->sequence &&
        (verifier->segment || verifier->last_break == line->sequence))
        return;
    uint64_t next = first_sequence_of(line);
    struct flaw *flaw =
        next - chain->sequence == missing + 1
            ? find_removed(verifier, chain->sequence + 1, next - 1)
            : find(verifier, "removed", next,
                   "%" PRIu64 " of sandbox %s's records just before record %" PRIu64 " %s removed", missing,
                   line->sandbox, next, missing == 1 ? "was" : "were");
    if (flaw)
        flaw->gap = (struct gap){chain->at.link + 1, chain->at.link + missing,
                                 (uint32_t)(chain - verifier->chains.items) + 1};
}

static void check_signature(struct verifier *verifier, struct tracked_chain *chain, const struct line *line,
                            const struct seal *seal)
{
    bool needs_one = line_is(line, "checkpoint", NULL) || line_is(line, "sandbox", "end") ||
                     line_is(line, "loss", "pruned");
    if (!needs_one && !seal->is_signed) {
        if (!chain->unsigned_records)
            chain->first_unsigned = first_sequence_of(line);
        chain->unsigned_records += line->records;
        return;
    }
    uint64_t first = chain->unsigned_records ? chain->first_unsigned : line->sequence;
    if (is_forged(verifier, seal, line->text, &chain->at))
        find(verifier, "edited", first,
             "sandbox %s's records from %" PRIu64 " to %" PRIu64
             " do not match their signature: they were rewritten",
             line->sandbox, first, line->sequence);
    chain->unsigned_records = 0;
}

// Batches the records again, as the writer did. That has to give the hash that they carry, and to expand to
// the very same lines, or an edit could hide in what batching leaves out.
static bool is_batch_intact(const struct exported_batch *batch, uint64_t last_sequence)
{
    AUTO_BUFFER struct buffer copy = {0}, line = {0}, expanded = {0};
    AUTO_BATCHER struct batcher batcher = {0};
    buffer_add(&copy, batch->lines.bytes, batch->lines.length);
    struct line first;
    size_t length;
    char *rest = copy.bytes;
    for (char *next; (next = lines_next(&rest, copy.bytes + copy.length, &length));)
        if ((!batcher.count && !line_read(next, length, &first)) || !batcher_add_record(&batcher, next))
            return false;
    if (!batcher.count)
        return false;
    const char *time = strchr(first.text + strlen(LINE_START), ',');
    buffer_format(&line, LINE_START "%" PRIu64 "%.*s", last_sequence, (int)(first.members - time), time);
    batcher_print(&batcher, &line);
    struct chain after = batch->before;
    chain_extend(&after, batch->count, &line, 0, NULL);
    buffer_truncate(&line, line.length - 1);
    return read_batch_expand(line.bytes, 0, &expanded) && expanded.length == batch->lines.length &&
           memcmp(expanded.bytes, batch->lines.bytes, expanded.length) == 0;
}

static void forget_batch(struct exported_batch *batch)
{
    buffer_free(&batch->lines);
    *batch = (struct exported_batch){0};
}

// For a chain's next record. `size` is that of the batch that it says it was exported from, or 0.
static void check_exported(struct verifier *verifier, struct tracked_chain *chain, const struct line *line,
                           const struct seal *seal, uint64_t size)
{
    struct exported_batch *batch = &chain->batch;
    if (!batch->count) {
        // What is left of a batch cannot be checked, once some of it has been found missing.
        bool is_remnant =
            verifier->flaw_count && memcmp(seal->chain.hash, chain->at.hash, CHAIN_HASH_BYTES) == 0;
        if (!size || is_remnant)
            return;
        *batch = (struct exported_batch){.size = size, .first_sequence = line->sequence, .before = chain->at};
    }
    if (size) {
        buffer_add(&batch->lines, line->text, line->length);
        buffer_add_byte(&batch->lines, '\n');
        batch->count++;
        if (batch->count < batch->size && batch->lines.length <= READ_BATCH_MAX_BYTES)
            return;
    }
    if (!size || !is_batch_intact(batch, line->sequence))
        find_edited_batch(verifier, batch->first_sequence, batch->first_sequence + batch->count - 1);
    forget_batch(batch);
}

// After a fault the chain goes on from the seal that the line has, so later faults show by themselves.
static void take_chained(struct verifier *verifier, const struct line *line, const struct seal *seal)
{
    struct tracked_chain *chain = chain_of(verifier, line->sandbox);
    bool is_bridge = line_is(line, "loss", "pruned");
    uint64_t links = is_bridge ? line_number(line, "links") : line->records;
    uint64_t expected = chain->at.link + links;
    uint64_t batch_size = line_is(line, "file", "read") ? line_number(line, "batch") : 0;
    bool is_late = seal->chain.link < expected || chain->has_ended;
    const struct chain *before = is_late ? &chain->behind : &chain->at;
    if (!is_bridge && !batch_size && seal->chain.link == before->link + links &&
        !seal_has_right_hash(seal, line->text, before))
        find_edited(verifier, line);
    else if (!check_number(verifier, line) || is_late)
        find_late(verifier, line, (uint32_t)(chain - verifier->chains.items) + 1, seal->chain.link);
    if (is_late) {
        chain->behind = seal->chain;
        return;
    }
    if (line_is(line, "sandbox", "start"))
        check_named_key(verifier, line->members, line->sequence);
    if (seal->chain.link == expected) {
        check_exported(verifier, chain, line, seal, batch_size);
        check_signature(verifier, chain, line, seal);
    } else {
        forget_batch(&chain->batch);
        find_missing_links(verifier, chain, line, seal->chain.link - expected);
        chain->behind = chain->at;
    }
    verifier->pruned_records += is_bridge ? links : 0;
    verifier->lost_attempts += !is_bridge && line_is(line, "loss", NULL)
                                   ? line_number(line, "count") + line_number(line, "allowed")
                                   : 0;
    chain->at = seal->chain;
    chain->sequence = verifier->sequence;
    chain->has_ended = line_is(line, "sandbox", "end");
}

// A crash tears one line, and a power cut may take more. Nothing but a person removes whole records
// otherwise.
static void take_tear(struct verifier *verifier, const struct line *line)
{
    uint64_t missing = MIN(line_number(line, "missing"), line->sequence), first = line->sequence - missing;
    bool is_accident = !line_number(line, "bytesCut") && (missing <= (line_number(line, "bytesLeft") > 0) ||
                                                          strstr(line->members, "\"rebooted\":true"));
    AUTO_FREE char *message =
        missing > 1 ? format_string("the tail was cut, and records %" PRIu64 " to %" PRIu64 " with it", first,
                                    line->sequence - 1)
        : missing   ? format_string("the tail was cut, and record %" PRIu64 " with it", first)
                    : format_string("the tail was cut before record %" PRIu64 " was written", line->sequence);
    if (is_accident)
        add_flaw(verifier, &verifier->notes, "torn", first, message);
    else
        find(verifier, "cut", first, "%s", message);
    if (verifier->sequence + 1 == first)
        verifier->sequence = line->sequence - 1;
}

static void take_unchained(struct verifier *verifier, const struct line *line)
{
    if (!stands_alone(verifier, line->text, line->length)) {
        find_edited(verifier, line);
        return;
    }
    if (line_is(line, "loss", "torn"))
        take_tear(verifier, line);
    else if (line_is(line, "loss", "unwritten"))
        add_flaw(verifier, &verifier->notes, "incomplete", line->sequence,
                 "the log could not be written for a time before this, and alerts and other records may be "
                 "missing");
    if (!check_number(verifier, line))
        find_late(verifier, line, 0, 0);
}

void verifier_take(struct verifier *verifier, const char *text, size_t length, bool is_unfinished)
{
    struct line line;
    struct seal seal;
    verifier->is_line_flawed = false;
    bool is_record = line_read(text, length, &line) && seal_read(text, length, &seal);
    cJSON *header = is_record ? NULL : header_read(text, "segment");
    if (header) {
        take_header(verifier, header, text, length);
    } else if (!is_record) {
        find(verifier, is_unfinished ? "cut" : "edited", verifier->sequence + 1,
             is_unfinished ? "the tail is cut in the middle of the line after record %" PRIu64
                           : "the line after record %" PRIu64 " is no sealed record: it was edited or put in",
             verifier->sequence);
    } else if (seal.chain.link) {
        take_chained(verifier, &line, &seal);
    } else {
        take_unchained(verifier, &line);
    }
    verifier->unreadable += !is_record && !header;
    verifier->records += is_record ? line.records : 0;
    verifier->records_in_segment += is_record ? line.records : 0;
}

static void check_head(struct verifier *verifier, const char *text)
{
    AUTO_JSON cJSON *head = header_read(text, "head");
    uint64_t to = (uint64_t)json_count(head, "to", 0);
    if (verifier->first_sequence > 1)
        find_removed(verifier, 1, verifier->first_sequence - 1);
    else if (!verifier->segment)
        find(verifier, "removed", 0, "the segment's header was removed");
    verifier->is_line_flawed = false;
    if (verifier->sequence && !stands_alone(verifier, text, strcspn(text, "\n")))
        find(verifier, "cut", verifier->sequence + 1,
             "the head file is missing or edited, so the tail may be cut");
    if (to > verifier->sequence + verifier->unreadable)
        find(verifier, "cut", verifier->sequence + 1,
             "the tail is cut: records %" PRIu64 " to %" PRIu64 " are missing", verifier->sequence + 1, to);
}

void verifier_finish(struct verifier *verifier, const char *head)
{
    verifier->is_line_flawed = false;
    close_segment(verifier);
    if (head)
        check_head(verifier, head);
    vector_each(chain, &verifier->chains) {
        verifier->is_line_flawed = false;
        verifier->unsigned_records += chain->unsigned_records;
        const char *id = intern_get(&verifier->ids, (uint32_t)(chain - verifier->chains.items), &(size_t){0});
        if (!verifier->segment && !chain->has_ended && !verifier->unreadable)
            find(verifier, "cut", chain->sequence + 1,
                 "the tail is cut: sandbox %s has no end after record %" PRIu64
                 ", unless it was still running",
                 id, chain->sequence);
        if (chain->batch.count)
            find(verifier, "cut", chain->sequence + 1, "the tail is cut within a batch of sandbox %s's reads",
                 id);
    }
    verifier->is_line_flawed = false;
    if (verifier->is_incomplete)
        find(verifier, "incomplete", verifier->sequence + 1,
             "records could not be written, and the log does not count them yet; see `picket doctor`");
}

void verifier_free(struct verifier *verifier)
{
    free(verifier->flaws.items);
    free(verifier->notes.items);
    strings_free(&verifier->texts);
    intern_free(&verifier->ids);
    vector_each(chain, &verifier->chains)
        forget_batch(&chain->batch);
    free(verifier->chains.items);
    json_free(&verifier->segment);
}
