// Whether a change may be made: the content is the user's own, or its format shows it to be harmless.
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/review_protocol.h"
#include "review/review.h"

#define FINGERPRINT_BYTES 16
#define MAX_REASON_BYTES 500

// Returns a string to free.
static char *fingerprint(const struct guarded_file *file, const struct content *content)
{
    crypto_generichash_state state;
    unsigned char hash[FINGERPRINT_BYTES], is_link = S_ISLNK(content->mode);
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    crypto_generichash_update(&state, (const unsigned char *)file->path, strlen(file->path) + 1);
    crypto_generichash_update(&state, &is_link, 1);
    crypto_generichash_update(&state, (const unsigned char *)buffer_text(&content->bytes),
                              content->bytes.length);
    crypto_generichash_final(&state, hash, sizeof hash);
    return sodium_bin2hex(allocate(2 * sizeof hash + 1), 2 * sizeof hash + 1, hash, sizeof hash);
}

// Takes the report over.
static int log_decision(cJSON *report)
{
    AUTO_FREE char *text = json_text(report);
    cJSON_Delete(report);
    bool is_recorded = send(HELPER_CHANNEL, text, strlen(text), MSG_NOSIGNAL) > 0 &&
                       recv(HELPER_CHANNEL, &(char){0}, 1, 0) == 1;
    return is_recorded ? 0 : -EACCES;
}

static int record_refusal(const char *reason)
{
    cJSON *report = json_object();
    AUTO_FREE char *cut = must(strndup(reason, MAX_REASON_BYTES));
    json_set_string(report, "reason", cut);
    return log_decision(report);
}

// Fingerprints replaced content that no format check could pass, so that the sandbox may restore it later.
static cJSON *describe_passing(const struct guarded_file *file, const struct content *old)
{
    cJSON *report = json_object();
    AUTO_FREE char *removed =
        old->mode && file->format >= PK_REVIEW_COMMITTED ? fingerprint(file, old) : NULL;
    json_set_string(report, "removed", removed);
    return report;
}

// Programs replace a file by removing it first. If what comes after is refused, the user would have neither.
static void restore(const struct review *review, const struct guarded_file *file)
{
    const cJSON *kept = json_member(review->job, "kept");
    const char *hex = json_string(kept, "bytes", "");
    AUTO_FREE char *bytes = allocate(REVIEW_MAX_KEPT_BYTES);
    struct content content = {{bytes}, S_IFREG | (json_count(kept, "mode", 0) & ACCESSPERMS)};
    if (kept && sodium_hex2bin((unsigned char *)bytes, REVIEW_MAX_KEPT_BYTES, hex, strlen(hex), NULL,
                               &content.bytes.length, NULL) == 0)
        guarded_file_install(file, &content, RENAME_NOREPLACE);
}

int decide_refusal(struct review *review)
{
    const struct guarded_file *file = review->other.format ? &review->other : &review->target;
    AUTO_FREE char *reason = copy_string(error_message());
    if (record_refusal(reason) == 0 && file->directory >= 0)
        restore(review, file);
    // git would say only that it could not write the file, or nothing.
    AUTO_FREE char *line = format_string(
        "picket: %s was not changed: %s; make this change outside the sandbox", file->path, reason);
    AUTO_FREE char *shown = text_for_terminal(line);
    if (review->error_stream >= 0)
        dprintf(review->error_stream, "%s\n", shown);
    return -EACCES;
}

// `git stash pop` and some installers put back what they took away.
static bool was_there(const struct review *review, const struct guarded_file *file,
                      const struct content *content)
{
    AUTO_STRINGS strings removed = {0};
    json_raw_strings(review->job, "removed", &removed);
    AUTO_FREE char *own = fingerprint(file, content);
    return strings_contain(&removed, own);
}

static bool is_users_own(const struct review *review, const struct guarded_file *file,
                         const struct content *content)
{
    // A project may well track a file called config that is not meant for git.
    bool can_be_committed =
        file->format >= PK_REVIEW_COMMITTED ||
        (file->format == PK_REVIEW_GIT_SETTINGS && !text_starts_with(path_name(file->path), "config"));
    return was_there(review, file, content) ||
           (can_be_committed && history_contains(review, file->path, content));
}

static int check_link(const struct guarded_file *file, const char *text)
{
    // git makes one to learn whether the file system has symlinks. A sibling is guarded just the same.
    if (file->format == PK_REVIEW_LINKS && !strchr(text, '/') && *text != '.')
        return 0;
    return fail(EACCES, "a symlink there could lead to a file that the sandbox can change");
}

static int check_format(const struct review *review, const struct guarded_file *file,
                        const struct content *old, struct content *content, char **dropped)
{
    const char *text = buffer_text(&content->bytes);
    if (S_ISLNK(content->mode))
        return check_link(file, text);
    const struct buffer *before = S_ISREG(old->mode) ? &old->bytes : &(struct buffer){0};
    bool is_text = strlen(text) == content->bytes.length;
    if (file->format == PK_REVIEW_GIT_HEAD)
        return git_check_head(text);
    if (file->format == PK_REVIEW_GIT_SETTINGS && is_text)
        return git_check_settings(review, file, buffer_text(before), text);
    if (file->format == PK_REVIEW_GIT_POINTER && is_text)
        return git_check_pointer(review, file, text);
    if (file->format == PK_REVIEW_SETTINGS && is_text)
        return settings_check(review, file, before, &content->bytes);
    if (file->format == PK_REVIEW_STATE && is_text)
        return settings_filter(review, before, &content->bytes, dropped);
    return fail(EACCES,
                "a tool runs this file by itself, and no commit from before the sandbox has this content");
}

int decide_write(struct review *review, const struct guarded_file *file, struct content *content,
                 unsigned flags)
{
    AUTO_CONTENT struct content old = {0};
    AUTO_FREE char *dropped = NULL;
    if (guarded_file_read(file, &old) < 0)
        return decide_refusal(review);
    if (content_equal(&old, content) && old.mode == content->mode)
        return 0;
    if (!content_equal(&old, content) && check_format(review, file, &old, content, &dropped) < 0) {
        AUTO_FREE char *reason = copy_string(error_message());
        if (!is_users_own(review, file, content)) {
            error_set("%s", reason);
            return decide_refusal(review);
        }
    }
    TRY(dropped ? record_refusal(dropped) : 0);
    TRY(log_decision(describe_passing(file, &old)));
    return guarded_file_install(file, content, flags);
}

int decide_removal(struct review *review, const struct guarded_file *file)
{
    AUTO_CONTENT struct content old = {0};
    if (guarded_file_read(file, &old) < 0)
        return decide_refusal(review);
    if (!S_ISREG(old.mode) || history_contains(review, file->path, &old))
        return log_decision(describe_passing(file, &old));
    bool is_program = file->format == PK_REVIEW_COMMITTED && (old.mode & S_IXUSR);
    if (is_program || old.bytes.length > REVIEW_MAX_KEPT_BYTES) {
        error_set("a tool runs this file by itself, and no commit could bring it back");
        return decide_refusal(review);
    }
    size_t room = 2 * old.bytes.length + 1;
    AUTO_FREE char *hex =
        sodium_bin2hex(allocate(room), room, (const unsigned char *)old.bytes.bytes, old.bytes.length);
    cJSON *report = describe_passing(file, &old), *kept = json_section(report, "kept");
    json_set_string(kept, "bytes", hex);
    json_set_count(kept, "mode", old.mode);
    return log_decision(report);
}
