// A fleet's bundle: as it comes from the server, and as the body of one that is signed.
#include "fuzz.h"

#include "bundle/bundle.h"
#include "bundle/content.h"

static void take_up(const struct bundle *bundle)
{
    const cJSON *release;
    cJSON_ArrayForEach(release, json_member(bundle->json, "releases"))
        free(release_describe_scope(release));
    AUTO_JSON cJSON *labels = cJSON_Parse("{\"pool\":\"ci\"}");
    const cJSON *content = bundle_content(bundle, bundle_select(bundle, "ci-1", labels).enforced);
    if (content)
        succeeds(content_check(content, NULL));
}

static bool is_taken(const struct buffer *sealed, const public_keys *trusted)
{
    AUTO_BUNDLE struct bundle bundle = {0};
    return succeeds(bundle_read(sealed->bytes, sealed->length, trusted, &bundle));
}

void fuzz_one(char *text, size_t length)
{
    struct signing_key key;
    crypto_sign_seed_keypair(key.public_part.bytes, key.secret, (unsigned char[crypto_sign_SEEDBYTES]){1});
    public_keys trusted = {&key.public_part, 1};
    require(!is_taken(&(struct buffer){text, length}, &trusted));
    AUTO_BUNDLE struct bundle shown = {0};
    if (succeeds(bundle_read(text, length, &skip_verification, &shown)))
        take_up(&shown);

    AUTO_BUFFER struct buffer sealed = {0};
    require(succeeds(envelope_seal(text, &(signing_keys){&key, 1}, &sealed)));
    AUTO_BUNDLE struct bundle bundle = {0};
    if (!succeeds(bundle_read(sealed.bytes, sealed.length, &trusted, &bundle)))
        return;
    take_up(&bundle);
    // The input also picks a bit to flip.
    ((unsigned char *)sealed.bytes)[(size_t)bundle.number % sealed.length] ^= 1U << length % 8;
    require(!is_taken(&sealed, &trusted));
}
