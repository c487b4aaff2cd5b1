#include "bundle/draft.h"

#include "base/error.h"
#include "base/text.h"
#include "config/host_labels.h"

#define DIGITS "0123456789"

int share_parse(const char *text, long long *share)
{
    size_t whole = strspn(text, DIGITS), decimals = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    const char *end = text + whole + (decimals ? decimals + 1 : 0);
    bool is_number = whole && whole <= 3 && decimals <= 2 && (!*end || text_equal(end, "%"));
    *share = is_number ? (long long)(strtod(text, NULL) * WHOLE_SHARE / 100 + 0.5) : 0;
    if (*share < 1 || *share > WHOLE_SHARE)
        return fail(EINVAL, "--canary takes a percentage from 0.01%% to 100%%, not \"%.100s\"", text);
    return 0;
}

cJSON *draft_begin(const struct bundle *from, long long number)
{
    cJSON *draft = json_object();
    json_set_count(draft, "number", number);
    json_set_array(draft, "releases");
    json_section(draft, "contents");
    json_copy_members(draft, from->json, STRINGS("previous", "releases", "contents"));
    return draft;
}

// Canaries nest, as a host's bucket is the same in all. An audit never displaces what is enforced.
static bool covers(const cJSON *newer, const cJSON *older)
{
    return json_count(newer, "share", 0) >= json_count(older, "share", 0) &&
           host_labels_include(json_member(older, "labels"), json_member(newer, "labels")) &&
           (!json_is_true(newer, "audit") || json_is_true(older, "audit"));
}

static bool is_used(const cJSON *releases, const char *hash)
{
    json_each(release, releases)
        if (text_equal(json_string(release, "content", ""), hash))
            return true;
    return false;
}

// Drops what no host can be given any more.
static void drop_covered(cJSON *draft)
{
    cJSON *releases = json_member(draft, "releases"), *contents = json_member(draft, "contents");
    for (cJSON *older = releases->child->next, *next; older; older = next) {
        next = older->next;
        if (covers(releases->child, older))
            cJSON_Delete(cJSON_DetachItemViaPointer(releases, older));
    }
    for (cJSON *content = contents->child, *next; content; content = next) {
        next = content->next;
        if (!is_used(releases, content->string))
            cJSON_Delete(cJSON_DetachItemViaPointer(contents, content));
    }
}

static const cJSON *inherited_policies(const cJSON *draft, const cJSON *labels)
{
    json_each(release, json_member(draft, "releases"))
        if (json_count(release, "share", 0) == WHOLE_SHARE && !json_is_true(release, "audit") &&
            host_labels_include(labels, json_member(release, "labels")))
            return json_member(json_member(draft, "contents"), json_string(release, "content", ""));
    return NULL;
}

static void set_rollout(cJSON *release, struct rollout rollout)
{
    json_set_count(release, "share", rollout.share);
    json_set_bool(release, "audit", rollout.audits);
}

int draft_apply(cJSON *draft, long long last_number, const cJSON *content, const cJSON *labels,
                struct rollout rollout)
{
    cJSON *whole = json_copy(content), *release = json_object();
    if (!json_member(whole, "policies"))
        json_copy_member(whole, inherited_policies(draft, labels), "policies");
    json_section(whole, "policies");
    AUTO_FREE char *text = json_text(whole);
    char hash[DIGEST_BYTES];
    digest_hex(text, strlen(text), hash);
    json_set(json_member(draft, "contents"), hash, whole);

    json_set_count(release, "release", json_count(draft, "number", 0));
    json_set_string(release, "content", hash);
    json_set(release, "labels", json_copy(labels));
    set_rollout(release, rollout);
    cJSON *releases = json_member(draft, "releases");
    cJSON_InsertItemInArray(releases, 0, release);
    json_set_count(draft, "previous", last_number);
    drop_covered(draft);
    if (cJSON_GetArraySize(releases) > MAX_RELEASES)
        return fail(E2BIG,
                    "more than the limit of %d releases would be in force at once; one for all hosts "
                    "replaces the others",
                    MAX_RELEASES);
    return 0;
}

// It leaves "previous" alone, so that a rollback undoes the release with all its stages.
int draft_promote(cJSON *draft, struct rollout rollout, bool drops_labels)
{
    cJSON *release = json_member(draft, "releases")->child;
    if (!release)
        return fail(ENOENT, "there is nothing to promote; `picket fleet apply` comes first");
    AUTO_FREE char *scope = release_describe_scope(release);
    long long number = json_count(release, "release", 0), share = json_count(release, "share", 0);
    bool audits = json_is_true(release, "audit"), has_labels = json_member(release, "labels")->child;
    // A release cannot be narrowed: the hosts that it left might have no older release to return to.
    if (audits == rollout.audits ? rollout.share < share : rollout.audits)
        return fail(EINVAL, "release %lld is already %s; to go back, use `picket fleet rollback`", number,
                    scope);
    if (audits == rollout.audits && share == rollout.share && !(drops_labels && has_labels))
        return fail(EALREADY, "release %lld is already %s%s", number, scope,
                    has_labels ? "; --all takes it to the others" : "");
    set_rollout(release, rollout);
    if (drops_labels)
        json_set(release, "labels", json_object());
    drop_covered(draft);
    return 0;
}
