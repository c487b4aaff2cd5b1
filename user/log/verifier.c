#include "log/verifier.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"

#define KEY_MEMBER "\"logKey\":\""

static PRINTF_LIKE(4) void find(struct verifier *verifier, const char *kind, uint64_t sequence,
                                const char *format, ...)
{
    if (verifier->finding.kind)
        return;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    verifier->finding = (struct flaw){kind, sequence, copy_string(verifier->file), copy_string(message),
                                      verifier->line_number};
    verifier->is_settled = !verifier->missed_sequence && !verifier->missed_link;
}

static struct tracked_chain *chain_of(struct verifier *verifier, const char *sandbox)
{
    uint32_t number = intern_add(&verifier->ids, sandbox, strlen(sandbox) + 1);
    if (number >= verifier->chains.count)
        vector_push(&verifier->chains, {0});
    return &verifier->chains.items[number];
}

// A log names its key, but whoever rewrote it could name their own. So that only makes for a better message.
static void check_named_key(struct verifier *verifier, const char *text, uint64_t sequence)
{
    struct public_key named;
    const char *spelt = strstr(text, KEY_MEMBER);
    int length = BASE64_BYTES(sizeof named.bytes) - 1;
    if (!spelt || strlen(spelt += strlen(KEY_MEMBER)) < (size_t)length ||
        !base64_decode(spelt, (size_t)length, named.bytes, sizeof named.bytes) ||
        (verifier->has_key && memcmp(&named, &verifier->key, sizeof named) == 0))
        return;
    find(verifier, "untrusted", sequence,
         "it is signed with the key %.*s, which is not %s; if it is the writing host's, pass it with --key",
         length, spelt, verifier->has_key ? "the one expected" : "known here");
}

static bool is_signed(const struct verifier *verifier, const struct seal *seal, const char *text,
                      const struct chain *before)
{
    return verifier->has_key && seal_is_signed_by(seal, text, before, &verifier->key);
}

static bool stands_alone(struct verifier *verifier, const char *text, size_t length)
{
    struct seal seal;
    check_named_key(verifier, text, 0);
    return seal_read(text, length, &seal) && is_signed(verifier, &seal, text, &(struct chain){0});
}

static void find_removed(struct verifier *verifier, uint64_t first, uint64_t last)
{
    if (first == last)
        find(verifier, "removed", first, "record %" PRIu64 " was removed", first);
    else
        find(verifier, "removed", first, "records %" PRIu64 " to %" PRIu64 " were removed", first, last);
}

static void close_segment(struct verifier *verifier)
{
    uint64_t expected = (uint64_t)json_count(verifier->segment, "records", 0);
    uint64_t from = (uint64_t)json_count(verifier->segment, "from", 0);
    uint64_t to = (uint64_t)json_count(verifier->segment, "to", 0);
    if (verifier->records_in_segment < expected && !json_is_true(verifier->segment, "pruned"))
        find_removed(verifier, verifier->sequence + 1, to);
    else if (verifier->records_in_segment < expected)
        find(verifier, "removed", from,
             "%" PRIu64 " of the records kept from %" PRIu64 " to %" PRIu64 " were removed",
             expected - verifier->records_in_segment, from, to);
    verifier->sequence = MAX(verifier->sequence, to);
    verifier->records_in_segment = 0;
}

static void take_header(struct verifier *verifier, cJSON *header, const char *text, size_t length)
{
    close_segment(verifier);
    uint64_t from = (uint64_t)json_count(header, "from", 1);
    if (!stands_alone(verifier, text, length))
        find(verifier, "edited", from,
             "the header of the segment that starts at record %" PRIu64 " was edited", from);
    if (verifier->segment && from > verifier->sequence + 1)
        find_removed(verifier, verifier->sequence + 1, from - 1);
    if (!verifier->segment)
        verifier->first_sequence = from;
    verifier->sequence = MAX(verifier->sequence, from - 1);
    json_free(&verifier->segment);
    verifier->segment = header;
    const cJSON *member, *open = json_member(header, "open");
    cJSON_ArrayForEach(member, open) {
        struct tracked_chain *chain = chain_of(verifier, member->string);
        chain->at = chain->at.link ? chain->at : header_chain(member);
    }
}

static void check_number(struct verifier *verifier, const struct line *line)
{
    if (line->sequence <= verifier->sequence && (verifier->segment || verifier->line_number > 1)) {
        find(verifier, "reordered", line->sequence, "record %" PRIu64 " is repeated, or out of order",
             line->sequence);
    } else if (verifier->segment && line->sequence > verifier->sequence + 1 &&
               !json_is_true(verifier->segment, "pruned") && !verifier->finding.kind) {
        verifier->missed_sequence = verifier->sequence + 1;
        find_removed(verifier, verifier->missed_sequence, line->sequence - 1);
    }
    verifier->sequence = line->sequence;
}

static void check_link(struct verifier *verifier, struct tracked_chain *chain, const struct line *line,
                       uint64_t missing)
{
    if (verifier->finding.kind)
        return;
    verifier->missed_chain = (uint32_t)(chain - verifier->chains.items);
    verifier->missed_link = chain->at.link + 1;
    if (line->sequence - chain->sequence == missing + 1)
        find_removed(verifier, chain->sequence + 1, line->sequence - 1);
    else
        find(verifier, "removed", line->sequence,
             "%" PRIu64 " of sandbox %s's records just before record %" PRIu64 " %s removed", missing,
             line->sandbox, line->sequence, missing == 1 ? "was" : "were");
}

static void check_signature(struct verifier *verifier, struct tracked_chain *chain, const struct line *line,
                            const struct seal *seal)
{
    bool needs_one = line_is(line, "checkpoint", NULL) || line_is(line, "sandbox", "end") ||
                     line_is(line, "loss", "pruned");
    if (!needs_one && !seal->is_signed) {
        chain->first_unsigned = chain->unsigned_records++ ? chain->first_unsigned : line->sequence;
        return;
    }
    uint64_t first = chain->unsigned_records ? chain->first_unsigned : line->sequence;
    if (!is_signed(verifier, seal, line->text, &chain->at))
        find(verifier, "edited", first,
             "sandbox %s's records from %" PRIu64 " to %" PRIu64
             " do not match their signature: they were rewritten",
             line->sandbox, first, line->sequence);
    chain->unsigned_records = 0;
}

static void take_chained(struct verifier *verifier, const struct line *line, const struct seal *seal)
{
    struct tracked_chain *chain = chain_of(verifier, line->sandbox);
    bool is_bridge = line_is(line, "loss", "pruned");
    uint64_t links = is_bridge ? line_number(line, "links") : 1, expected = chain->at.link + links;
    if (seal->chain.link == expected && !is_bridge && !seal_has_right_hash(seal, line->text, &chain->at))
        find(verifier, "edited", line->sequence, "record %" PRIu64 " was edited", line->sequence);
    check_number(verifier, line);
    if (seal->chain.link > expected)
        check_link(verifier, chain, line, seal->chain.link - expected);
    else if (seal->chain.link < expected || chain->has_ended)
        find(verifier, "reordered", line->sequence, "record %" PRIu64 " is repeated, or out of order",
             line->sequence);
    if (line_is(line, "sandbox", "start"))
        check_named_key(verifier, line->members, line->sequence);
    check_signature(verifier, chain, line, seal);
    verifier->pruned_records += is_bridge ? links : 0;
    chain->at = seal->chain;
    chain->sequence = line->sequence;
    chain->has_ended = line_is(line, "sandbox", "end");
}

static void look_for_missed(struct verifier *verifier, const struct line *line, const struct seal *seal)
{
    if (verifier->missed_sequence
            ? line->sequence != verifier->missed_sequence
            : seal->chain.link != verifier->missed_link ||
                  chain_of(verifier, line->sandbox) - verifier->chains.items != verifier->missed_chain)
        return;
    struct flaw *finding = &verifier->finding;
    free(finding->message);
    finding->kind = "reordered";
    finding->sequence = line->sequence;
    finding->message = format_string("record %" PRIu64 " belongs here, and was moved to %s:%zu",
                                     line->sequence, verifier->file, verifier->line_number);
    verifier->is_settled = true;
}

void verifier_take(struct verifier *verifier, const char *text, size_t length, bool is_unfinished)
{
    struct line line;
    struct seal seal;
    bool is_record = line_read(text, length, &line) && seal_read(text, length, &seal);
    cJSON *header = is_record || verifier->finding.kind ? NULL : header_read(text, "segment");
    if (verifier->finding.kind) {
        if (is_record && !verifier->is_settled)
            look_for_missed(verifier, &line, &seal);
    } else if (header) {
        take_header(verifier, header, text, length);
    } else if (!is_record) {
        find(verifier, is_unfinished ? "cut" : "edited", verifier->sequence + 1,
             is_unfinished ? "the tail is cut in the middle of the line after record %" PRIu64
                           : "the line after record %" PRIu64 " is no sealed record: it was edited or put in",
             verifier->sequence);
    } else if (seal.chain.link) {
        take_chained(verifier, &line, &seal);
    } else {
        if (!stands_alone(verifier, text, length))
            find(verifier, "edited", line.sequence, "record %" PRIu64 " was edited", line.sequence);
        check_number(verifier, &line);
    }
    verifier->records += is_record;
    verifier->records_in_segment += is_record;
}

static void check_head(struct verifier *verifier, const char *text)
{
    AUTO_JSON cJSON *head = header_read(text, "head");
    uint64_t to = (uint64_t)json_count(head, "to", 0);
    if (verifier->first_sequence > 1)
        find_removed(verifier, 1, verifier->first_sequence - 1);
    if (!verifier->segment)
        find(verifier, "removed", 0, "the segment's header was removed");
    if (verifier->sequence && !stands_alone(verifier, text, strcspn(text, "\n")))
        find(verifier, "cut", verifier->sequence + 1,
             "the head file is missing or edited, so the tail may be cut");
    if (to > verifier->sequence)
        find(verifier, "cut", verifier->sequence + 1,
             "the tail is cut: records %" PRIu64 " to %" PRIu64 " are missing", verifier->sequence + 1, to);
}

void verifier_finish(struct verifier *verifier, const char *head)
{
    verifier->missed_sequence = verifier->missed_link = 0;
    close_segment(verifier);
    if (head)
        check_head(verifier, head);
    vector_each(chain, &verifier->chains) {
        verifier->unsigned_records += chain->unsigned_records;
        const char *id = intern_get(&verifier->ids, (uint32_t)(chain - verifier->chains.items), &(size_t){0});
        if (!verifier->segment && !chain->has_ended)
            find(verifier, "cut", chain->sequence + 1,
                 "the tail is cut: sandbox %s has no end after record %" PRIu64
                 ", unless it was still running",
                 id, chain->sequence);
    }
}

void verifier_free(struct verifier *verifier)
{
    free(verifier->finding.file);
    free(verifier->finding.message);
    intern_free(&verifier->ids);
    free(verifier->chains.items);
    json_free(&verifier->segment);
}
