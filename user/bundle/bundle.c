#include "bundle/bundle.h"

#include "base/error.h"
#include "config/host_labels.h"
#include "policy/source.h"

#define NAME "the bundle"

static bool is_whole_number(const cJSON *object, const char *key, long long least, long long most)
{
    long long number = json_count(object, key, -1);
    return number >= least && number <= most && (double)number == json_member(object, key)->valuedouble;
}

// An unknown key is an error, because it might restrict which hosts the release is for.
static int check_release(const cJSON *bundle, const cJSON *release)
{
    TRY(source_check_object(NAME, release, "a release",
                            STRINGS("release", "content", "labels", "share", "audit")));
    const char *hash = json_string(release, "content", "");
    if (strlen(hash) != DIGEST_BYTES - 1 || hash[strspn(hash, "0123456789abcdef")] ||
        !cJSON_IsObject(json_member(json_member(bundle, "contents"), hash)))
        return fail(EINVAL, "a release has no content");
    if (!is_whole_number(release, "release", 1, MAX_BUNDLE_NUMBER) ||
        !is_whole_number(release, "share", 1, WHOLE_SHARE) || !cJSON_IsBool(json_member(release, "audit")))
        return fail(EINVAL, "a release lacks its number, its share or its mode");
    return host_labels_check(json_member(release, "labels"));
}

static int check_form(const cJSON *json)
{
    TRY(source_check_object(
        NAME, json, "it", STRINGS("number", "previous", "releases", "contents", "created", "by", "action")));
    if (!is_whole_number(json, "number", 1, MAX_BUNDLE_NUMBER))
        return fail(EINVAL, "it has no number from 1 to %lld", MAX_BUNDLE_NUMBER);
    const cJSON *releases = json_member(json, "releases");
    if (!cJSON_IsArray(releases) || cJSON_GetArraySize(releases) > MAX_RELEASES)
        return fail(EINVAL, "it has no list of up to %d releases", MAX_RELEASES);
    json_each(release, releases)
        TRY(check_release(json, release));
    return 0;
}

int bundle_read(const char *bytes, size_t length, const public_keys *trusted, struct bundle *bundle)
{
    struct envelope envelope;
    TRY(envelope_open(bytes, length, trusted, &envelope));
    AUTO_JSON cJSON *json = NULL;
    if (source_parse(NAME, envelope.body, envelope.length, &json) < 0 || check_form(json) < 0)
        return fail(EINVAL, "the bundle is invalid: %s", error_message());
    bundle->number = json_count(json, "number", 0);
    bundle->json = TAKE(json);
    memcpy(bundle->digest, envelope.digest, sizeof bundle->digest);
    return 0;
}

void bundle_free(struct bundle *bundle)
{
    json_free(&bundle->json);
}

// A host is in a canary whose share is above this. It depends on the name alone.
static unsigned canary_bucket(const char *host)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)host, strlen(host));
    uint32_t leading = (uint32_t)hash[0] << 24 | (uint32_t)hash[1] << 16 | (uint32_t)hash[2] << 8 | hash[3];
    return leading % WHOLE_SHARE;
}

bool release_picks(const cJSON *release, const char *host, const cJSON *labels)
{
    return canary_bucket(host) < json_count(release, "share", 0) &&
           host_labels_include(labels, json_member(release, "labels"));
}

struct selection bundle_select(const struct bundle *bundle, const char *host, const cJSON *labels)
{
    struct selection selection = {0};
    json_each(release, json_member(bundle->json, "releases")) {
        const char **hash = json_is_true(release, "audit") ? &selection.audited : &selection.enforced;
        if (!selection.enforced && !*hash && release_picks(release, host, labels))
            *hash = json_string(release, "content", NULL);
    }
    return selection;
}

const cJSON *bundle_content(const struct bundle *bundle, const char *hash)
{
    return hash ? json_member(json_member(bundle->json, "contents"), hash) : NULL;
}

char *release_describe_scope(const cJSON *release)
{
    long long share = json_count(release, "share", 0);
    AUTO_FREE char *labels = host_labels_format(json_member(release, "labels"));
    AUTO_FREE char *hosts = share < WHOLE_SHARE
                                ? format_string("%g%% of the hosts", (double)share * 100 / WHOLE_SHARE)
                                : copy_string("all hosts");
    return format_string("%s on %s%s%s", json_is_true(release, "audit") ? "audited" : "enforced", hosts,
                         *labels ? " with " : "", labels);
}
